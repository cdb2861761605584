# The 23 questions of the Nexmark benchmark, in Spark SQL. `key` makes a query run in update mode.
# `duckdb` is the same question where DuckDB spells it differently. q12 uses event time, not processing time.
q0:
  about: Pass through
  sql: SELECT auction, bidder, price, dateTime, extra FROM bid
q1:
  about: Convert a currency
  sql: SELECT auction, bidder, price * 0.908 AS euros, dateTime, extra FROM bid
q2:
  about: Select a few auctions
  sql: SELECT auction, price FROM bid WHERE auction % 123 = 0
q3:
  about: Sellers of one category in three states; a join with no bound in time
  sql: |
    SELECT p.name, p.city, p.state, a.id FROM auction a JOIN person p ON p.id = a.seller
    WHERE a.category = 10 AND p.state IN ('OR', 'ID', 'CA')
q4:
  about: The mean winning price of each category; an aggregate of a changing aggregate
  key: [category]
  sql: |
    WITH winning AS (
      SELECT a.id, a.category, max(b.price) AS price
      FROM auction a JOIN bid b ON b.auction = a.id AND b.dateTime BETWEEN a.dateTime AND a.expires
      GROUP BY a.id, a.category)
    SELECT category, avg(price) AS mean FROM winning GROUP BY category
q5:
  about: The auctions with the most bids in each sliding window
  sql: |
    WITH counts AS (SELECT window, auction, count(*) AS bids FROM bid GROUP BY window(dateTime, '10 seconds',
      '2 seconds'), auction)
    SELECT window.start AS since, auction, bids
    FROM (SELECT *, rank() OVER (PARTITION BY window ORDER BY bids DESC) AS place FROM counts) WHERE place = 1
  duckdb: |
    WITH panes AS (SELECT time_bucket(INTERVAL 2 SECONDS, dateTime) AS pane, auction, count(*) AS n FROM bid GROUP BY
      ALL)
    SELECT pane - to_seconds(2 * i) AS since, auction, sum(n) AS bids FROM panes, range(5) t(i) GROUP BY since, auction
    QUALIFY rank() OVER (PARTITION BY since ORDER BY bids DESC) = 1
q6:
  about: Each seller's mean price over their last eleven sales; a moving average over changing rows
  key: [id]
  sql: |
    WITH offers AS (
      SELECT a.id, a.seller, b.price, b.dateTime, row_number() OVER (PARTITION BY a.id ORDER BY b.price DESC,
        b.dateTime) AS place
      FROM auction a JOIN bid b ON b.auction = a.id AND b.dateTime BETWEEN a.dateTime AND a.expires)
    SELECT id, seller, avg(price) OVER (PARTITION BY seller ORDER BY dateTime ROWS BETWEEN 10 PRECEDING AND CURRENT ROW)
      AS mean
    FROM offers WHERE place = 1
q7:
  about: The highest bids of each window
  sql: |
    WITH windowed AS (SELECT *, window(dateTime, '10 seconds') AS w FROM bid)
    SELECT auction, price, bidder, dateTime, extra
    FROM (SELECT *, rank() OVER (PARTITION BY w ORDER BY price DESC) AS place FROM windowed) WHERE place = 1
  duckdb: |
    SELECT auction, price, bidder, dateTime, extra FROM bid
    JOIN (SELECT time_bucket(INTERVAL 10 SECONDS, dateTime) AS w, max(price) AS top FROM bid GROUP BY ALL)
    ON price = top AND time_bucket(INTERVAL 10 SECONDS, dateTime) = w
q8:
  about: People who joined and sold in one window; a join of two aggregates
  sql: |
    WITH joined AS (SELECT window, id, name FROM person GROUP BY window(dateTime, '10 seconds'), id, name),
         sold AS (SELECT window, seller FROM auction GROUP BY window(dateTime, '10 seconds'), seller)
    SELECT j.id, j.name, j.window.start AS since FROM joined j JOIN sold s ON s.seller = j.id AND s.window = j.window
  duckdb: |
    SELECT id, name, since FROM (SELECT DISTINCT id, name, time_bucket(INTERVAL 10 SECONDS, dateTime) AS since FROM
      person)
    JOIN (SELECT DISTINCT seller AS id, time_bucket(INTERVAL 10 SECONDS, dateTime) AS since FROM auction) USING (id,
      since)
q9:
  about: The winning bid of each auction
  key: [id]
  sql: |
    SELECT id, itemName, description, initialBid, reserve, opened, expires, seller, category, details, bidder, price,
      dateTime, extra
    FROM (SELECT a.id, a.itemName, a.description, a.initialBid, a.reserve, a.dateTime AS opened, a.expires, a.seller,
      a.category,
                 a.extra AS details, b.bidder, b.price, b.dateTime, b.extra,
                 row_number() OVER (PARTITION BY a.id ORDER BY b.price DESC, b.dateTime) AS place
          FROM auction a JOIN bid b ON b.auction = a.id AND b.dateTime BETWEEN a.dateTime AND a.expires)
    WHERE place = 1
q10:
  about: Log to folders by day and minute
  partition_by: [day, minute]
  sql: |
    SELECT auction, bidder, price, dateTime, extra, date_format(dateTime, 'yyyy-MM-dd') AS day, date_format(dateTime,
      'HH:mm') AS minute FROM bid
  duckdb: |
    SELECT auction, bidder, price, dateTime, extra, strftime(dateTime, '%Y-%m-%d') AS day, strftime(dateTime, '%H:%M')
      AS minute FROM bid
q11:
  about: Bids in each of a bidder's sessions
  sql: |
    SELECT bidder, count(*) AS bids, session_window.start AS since, session_window.end AS until
    FROM bid GROUP BY session_window(dateTime, '10 seconds'), bidder
  duckdb: |
    WITH marked AS (SELECT bidder, dateTime, dateTime > lag(dateTime) OVER (PARTITION BY bidder ORDER BY dateTime) +
      INTERVAL 10 SECONDS AS gap FROM bid),
         numbered AS (SELECT *, count_if(coalesce(gap, true)) OVER (PARTITION BY bidder ORDER BY dateTime) AS n FROM
           marked)
    SELECT bidder, count(*) AS bids, min(dateTime) AS since, max(dateTime) + INTERVAL 10 SECONDS AS until FROM numbered
      GROUP BY bidder, n
q12:
  about: Bids of each bidder in each window
  sql: SELECT bidder, count(*) AS bids, window.start AS since FROM bid GROUP BY window(dateTime, '10 seconds'), bidder
  duckdb: SELECT bidder, count(*) AS bids, time_bucket(INTERVAL 10 SECONDS, dateTime) AS since FROM bid GROUP BY ALL
q13:
  about: Enrich from a static table
  sql: SELECT auction, bidder, price, dateTime, side.value FROM bid JOIN side ON side.key = auction % 10000
q14:
  about: Compute and filter
  sql: |
    SELECT auction, bidder, price * 0.908 AS euros,
           CASE WHEN hour(dateTime) BETWEEN 8 AND 18 THEN 'day' WHEN hour(dateTime) IN (7, 19) THEN 'dusk' ELSE 'night'
             END AS light,
           dateTime, extra, length(extra) - length(replace(extra, 'c', '')) AS cs
    FROM bid WHERE price * 0.908 > 1000000 AND price * 0.908 < 50000000
q15:
  about: Distinct bidders and auctions in a day, by price band
  key: [day]
  sql: |
    SELECT CAST(dateTime AS DATE) AS day,
      count(*) AS bids, count(*) FILTER (WHERE price < 10000) AS low, count(*) FILTER (WHERE price BETWEEN 10000 AND
        999999) AS mid,
      count(*) FILTER (WHERE price > 999999) AS high,
      count(DISTINCT bidder) AS bidders, count(DISTINCT bidder) FILTER (WHERE price < 10000) AS low_bidders,
      count(DISTINCT bidder) FILTER (WHERE price BETWEEN 10000 AND 999999) AS mid_bidders,
      count(DISTINCT bidder) FILTER (WHERE price > 999999) AS high_bidders,
      count(DISTINCT auction) AS auctions, count(DISTINCT auction) FILTER (WHERE price < 10000) AS low_auctions,
      count(DISTINCT auction) FILTER (WHERE price BETWEEN 10000 AND 999999) AS mid_auctions,
      count(DISTINCT auction) FILTER (WHERE price > 999999) AS high_auctions
    FROM bid GROUP BY CAST(dateTime AS DATE)
q16:
  about: The same for each channel
  key: [channel, day]
  sql: |
    SELECT channel, CAST(dateTime AS DATE) AS day, max(dateTime) AS latest,
      count(*) AS bids, count(*) FILTER (WHERE price < 10000) AS low, count(*) FILTER (WHERE price BETWEEN 10000 AND
        999999) AS mid,
      count(*) FILTER (WHERE price > 999999) AS high,
      count(DISTINCT bidder) AS bidders, count(DISTINCT bidder) FILTER (WHERE price < 10000) AS low_bidders,
      count(DISTINCT bidder) FILTER (WHERE price BETWEEN 10000 AND 999999) AS mid_bidders,
      count(DISTINCT bidder) FILTER (WHERE price > 999999) AS high_bidders,
      count(DISTINCT auction) AS auctions, count(DISTINCT auction) FILTER (WHERE price < 10000) AS low_auctions,
      count(DISTINCT auction) FILTER (WHERE price BETWEEN 10000 AND 999999) AS mid_auctions,
      count(DISTINCT auction) FILTER (WHERE price > 999999) AS high_auctions
    FROM bid GROUP BY channel, CAST(dateTime AS DATE)
q17:
  about: Each auction's figures for a day
  key: [auction, day]
  sql: |
    SELECT auction, CAST(dateTime AS DATE) AS day,
      count(*) AS bids, count(*) FILTER (WHERE price < 10000) AS low, count(*) FILTER (WHERE price BETWEEN 10000 AND
        999999) AS mid,
      count(*) FILTER (WHERE price > 999999) AS high, min(price) AS least, max(price) AS most, avg(price) AS mean,
        sum(price) AS total
    FROM bid GROUP BY auction, CAST(dateTime AS DATE)
q18:
  about: Each bidder's last bid in each auction
  key: [bidder, auction]
  sql: |
    SELECT auction, bidder, price, channel, url, dateTime, extra
    FROM (SELECT *, row_number() OVER (PARTITION BY bidder, auction ORDER BY dateTime DESC) AS place FROM bid) WHERE
      place = 1
q19:
  about: The ten highest bids of each auction
  key: [auction, place]
  sql: |
    SELECT * FROM (SELECT *, row_number() OVER (PARTITION BY auction ORDER BY price DESC, dateTime) AS place FROM bid)
      WHERE place <= 10
q20:
  about: Bids with their auction; a join with no bound in time
  sql: |
    SELECT b.auction, b.bidder, b.price, b.channel, b.url, b.dateTime, b.extra, a.itemName, a.description, a.initialBid,
      a.reserve,
           a.dateTime AS opened, a.expires, a.seller, a.category, a.extra AS details
    FROM bid b JOIN auction a ON a.id = b.auction WHERE a.category = 10
q21:
  about: Find a channel's id, by name or with a regular expression
  sql: |
    SELECT * FROM (
      SELECT auction, bidder, price, channel,
             CASE lower(channel) WHEN 'apple' THEN '0' WHEN 'google' THEN '1' WHEN 'facebook' THEN '2' WHEN 'baidu' THEN
               '3'
                  ELSE regexp_extract(url, '(&|^)channel_id=([^&]*)', 2) END AS channel_id FROM bid)
    WHERE channel_id <> ''
q22:
  about: Split an address into folders
  sql: |
    SELECT auction, bidder, price, channel, split_part(url, '/', 4) AS dir1, split_part(url, '/', 5) AS dir2,
      split_part(url, '/', 6) AS dir3 FROM bid

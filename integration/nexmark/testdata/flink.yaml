# The queries whose rows are only added, in Flink's SQL, since its file sink takes no others. `at` is dateTime in milliseconds.
q0: SELECT auction, bidder, price, `dateTime`, extra FROM bid
q1: SELECT auction, bidder, price * 0.908, `dateTime`, extra FROM bid
q2: SELECT auction, price FROM bid WHERE MOD(auction, 123) = 0
q3: |
  SELECT p.name, p.city, p.state, a.id FROM auction a JOIN person p ON p.id = a.seller
  WHERE a.category = 10 AND p.state IN ('OR', 'ID', 'CA')
q5: |
  WITH counts AS (
    SELECT window_start, window_end, auction, count(*) AS bids
    FROM HOP(TABLE bid, DESCRIPTOR(`at`), INTERVAL '2' SECONDS, INTERVAL '10' SECONDS) GROUP BY window_start, window_end, auction)
  SELECT c.window_start, c.auction, c.bids FROM counts c
  JOIN (SELECT window_start, window_end, max(bids) AS most FROM counts GROUP BY window_start, window_end) m
  ON c.window_start = m.window_start AND c.window_end = m.window_end AND c.bids = m.most
q8: |
  SELECT j.id, j.name, j.window_start
  FROM (SELECT id, name, window_start, window_end FROM TUMBLE(TABLE person, DESCRIPTOR(`at`), INTERVAL '10' SECONDS)
        GROUP BY id, name, window_start, window_end) j
  JOIN (SELECT seller, window_start, window_end FROM TUMBLE(TABLE auction, DESCRIPTOR(`at`), INTERVAL '10' SECONDS)
        GROUP BY seller, window_start, window_end) s
  ON j.id = s.seller AND j.window_start = s.window_start AND j.window_end = s.window_end
q10: |
  SELECT auction, bidder, price, `dateTime`, extra, DATE_FORMAT(`at`, 'yyyy-MM-dd'), DATE_FORMAT(`at`, 'HH:mm') FROM bid
q11: |
  SELECT bidder, count(*), SESSION_START(`at`, INTERVAL '10' SECOND), SESSION_END(`at`, INTERVAL '10' SECOND)
  FROM bid GROUP BY bidder, SESSION(`at`, INTERVAL '10' SECOND)
q12: |
  SELECT bidder, count(*), window_start FROM TUMBLE(TABLE bid, DESCRIPTOR(`at`), INTERVAL '10' SECONDS)
  GROUP BY bidder, window_start, window_end
q14: |
  SELECT auction, bidder, price * 0.908,
         CASE WHEN HOUR(`at`) BETWEEN 8 AND 18 THEN 'day' WHEN HOUR(`at`) IN (7, 19) THEN 'dusk' ELSE 'night' END,
         `dateTime`, extra, CHAR_LENGTH(extra) - CHAR_LENGTH(REPLACE(extra, 'c', ''))
  FROM bid WHERE price * 0.908 > 1000000 AND price * 0.908 < 50000000
q20: |
  SELECT b.auction, b.bidder, b.price, b.channel, b.url, b.`dateTime`, b.extra, a.itemName, a.description, a.initialBid, a.reserve,
         a.`dateTime`, a.expires, a.seller, a.category, a.extra
  FROM bid b JOIN auction a ON a.id = b.auction WHERE a.category = 10
q21: |
  SELECT * FROM (
    SELECT auction, bidder, price, channel,
           CASE LOWER(channel) WHEN 'apple' THEN '0' WHEN 'google' THEN '1' WHEN 'facebook' THEN '2' WHEN 'baidu' THEN '3'
                ELSE REGEXP_EXTRACT(url, '(&|^)channel_id=([^&]*)', 2) END AS channel_id FROM bid)
  WHERE channel_id <> ''
q22: |
  SELECT auction, bidder, price, channel, SPLIT_INDEX(url, '/', 3), SPLIT_INDEX(url, '/', 4), SPLIT_INDEX(url, '/', 5) FROM bid

# Visits to a site: each visitor's clicks, until half an hour passes without one.
name: visits
source:
  type: files
  path: in
  format: csv
  schema: clicked TIMESTAMP, visitor STRING, url STRING
watermark:
  column: clicked
  delay: 1 minute
query: |
  SELECT visitor, session_window.start AS began, count(*) AS clicks,
         min_by(parse_url(url, 'PATH'), clicked) AS landing_page,
         bool_or(url LIKE '%/checkout%') AS bought
  FROM source
  GROUP BY visitor, session_window(clicked, '30 minutes')
sink:
  type: delta
  path: out/visits
trigger: available_now
tests:
  - name: half an hour without a click ends a visit
    given:
      source:
        - {clicked: "2025-01-01 10:00:00", visitor: v, url: "https://shop.example/tea"}
        - {clicked: "2025-01-01 10:20:00", visitor: v, url: "https://shop.example/checkout"}
        - {clicked: "2025-01-01 11:00:00", visitor: v, url: "https://shop.example/jam"}
    expect:
      output:
        - {clicks: 2, landing_page: /tea, bought: true}
        - {clicks: 1, landing_page: /jam, bought: false}

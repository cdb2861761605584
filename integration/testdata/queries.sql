-- One query on each line, for TestConformanceQueries. {orders} and {stores} stand for small tables.

-- VALUES, and no FROM
SELECT 1, 1, 'a' AS x WHERE 1 < 2
SELECT 1 WHERE false
SELECT count(*), sum(1), max('a')
VALUES (1, 'a'), (2, NULL) ORDER BY 1 DESC
SELECT * FROM VALUES (1), (2.5), (NULL)
SELECT * FROM VALUES (1), ('a')
SELECT * FROM VALUES (1, 2), (3)
SELECT * FROM (VALUES (1 AS a, 'x' AS b), (2, 'y')) t
SELECT * FROM VALUES (array(1), map(1, 2), struct(1 AS a)), (array(1.5), NULL, struct(2L AS a)) t(x, y, z)
SELECT * FROM VALUES (DATE '2020-01-01'), (TIMESTAMP '2020-01-01 10:00:00') UNION ALL SELECT NULL
SELECT * FROM VALUES struct(1, 2), struct(3, 4)
SELECT * FROM range(5, 0, -2)
SELECT * FROM range(3, 3)
SELECT * FROM range(9223372036854775805, 9223372036854775807, 5) t(n)
SELECT * FROM posexplode(array('a', 'b')) t(i, x)
SELECT * FROM explode(map(1, 2)), range(2)
SELECT id FROM range(20000) ORDER BY id % 1000 DESC, id LIMIT 5
SELECT count(*) FROM (SELECT id FROM range(20000) LIMIT 7)
SELECT * FROM (SELECT * FROM range(9) ORDER BY id DESC LIMIT 3) UNION ALL (SELECT * FROM range(9) ORDER BY id LIMIT 0)
SELECT count(*), sum(amount) FROM {orders} WHERE false
SELECT id, rank() OVER (PARTITION BY store ORDER BY amount) FROM {orders}
SELECT session_window.start, count(*) FROM {orders} GROUP BY session_window(ts, '20 minutes')

-- Full joins
SELECT * FROM {orders} FULL JOIN {stores} USING (store)
SELECT o.id, s.* FROM {orders} FULL JOIN {stores} ON o.store = s.store AND o.amount > 5 WHERE o.id IS NULL OR s.size > 1
SELECT * FROM range(2) a FULL JOIN range(1, 3) b USING (id) FULL JOIN range(2, 5) c USING (id)

-- Grouping sets
SELECT store, kind, sum(amount), grouping_id(), grouping(store), grouping(kind) FROM {orders} GROUP BY ROLLUP(store, kind)
SELECT store, kind, count(store), max(kind) FROM {orders} GROUP BY store, kind WITH CUBE
SELECT store, kind, count(*) FROM {orders} GROUP BY 1, 2 WITH ROLLUP HAVING store IS NULL
SELECT store, kind, id, grouping_id() FROM {orders} GROUP BY ROLLUP(kind), store, CUBE(id)
SELECT store, kind, grouping_id(kind, store), count(*) FROM {orders} GROUP BY GROUPING SETS ((kind), (store, kind), kind, ())
SELECT store, kind, grouping_id(), count(*) FROM {orders} GROUP BY store, kind GROUPING SETS (kind, ())
SELECT store, kind, id % 2, count(*) FROM {orders} GROUP BY GROUPING SETS (ROLLUP((store, kind), (id) % 2), CUBE(kind))
SELECT upper(store) AS s, count(DISTINCT kind) FROM {orders} GROUP BY CUBE(s)
SELECT coalesce(store, 'all'), sum(amount) FROM {orders} GROUP BY ROLLUP(store) ORDER BY grouping_id() DESC, 1, 2
SELECT store, sum(amount), grouping(store) AS level FROM {orders} GROUP BY ROLLUP(store) ORDER BY level DESC, store
SELECT store, rank() OVER (PARTITION BY grouping_id() ORDER BY sum(amount)) FROM {orders} GROUP BY ROLLUP(store)
SELECT window.start, store, count(*) FROM {orders} GROUP BY window(ts, '1 hour'), ROLLUP(store)
SELECT count(*) FROM {orders} WHERE false GROUP BY ROLLUP(store)
SELECT count(*) FROM {orders} GROUP BY GROUPING SETS (())
SELECT grouping(kind) FROM {orders} GROUP BY ROLLUP(store)
SELECT grouping(store) FROM {orders} GROUP BY store
SELECT grouping_id(kind, store) FROM {orders} GROUP BY CUBE(store, kind)

-- PIVOT and UNPIVOT
SELECT * FROM (SELECT store, kind, amount FROM {orders}) PIVOT (sum(amount) FOR kind IN ('web', 'shop' AS walk_in, NULL, 'none'))
SELECT * FROM (SELECT store, kind, amount FROM {orders}) PIVOT (count(amount) n, avg(amount) + 1 AS mean FOR kind IN ('web', 'shop'))
SELECT * FROM (SELECT store, kind FROM {orders}) PIVOT (count(*) n, max(store) AS top FOR kind IN ('web', 'none'))
SELECT * FROM (SELECT store, kind, id FROM {orders}) PIVOT (max(id) FOR (store, kind) IN (('north', 'web'), ('south', 'shop') AS b))
SELECT * FROM VALUES (1, 1, NULL), (1, 1, 'a'), (2, 2, 'b') t(k, n, v) PIVOT (first(v) FOR n IN (1, '2')) WHERE k < 3
SELECT * FROM {orders} PIVOT (amount FOR kind IN ('web'))
SELECT * FROM VALUES (1, 2, NULL), (2, 3, 4.5) t(id, a, b) UNPIVOT (v FOR k IN (a, b AS bee))
SELECT u.k, u.v FROM VALUES (1, 2, NULL) t(id, a, b) UNPIVOT INCLUDE NULLS (v FOR k IN (a, b)) AS u
SELECT * FROM VALUES (1, 2, NULL, NULL, 5) t(a, b, c, d, e) UNPIVOT ((x, y) FOR k IN ((a, c), (c, d), (b, e) AS z))

-- Subqueries
SELECT id, (SELECT max(size) FROM {stores}) FROM {orders} WHERE amount > (SELECT avg(size) FROM {stores})
SELECT (SELECT size FROM {stores} WHERE false), (SELECT count(*) FROM {stores} WHERE false), (SELECT (SELECT 1) + 1)
SELECT (SELECT size FROM {stores})
SELECT (SELECT 1, 2)
SELECT id, (SELECT max(size) FROM {stores} WHERE s.store = o.store AND size < 3) FROM {orders}
SELECT id, (SELECT count(*) + 1 FROM {stores} WHERE o.store = store) FROM {orders}
SELECT id, (SELECT size FROM {stores} WHERE s.store = o.store AND s.size = o.id) FROM {orders}
SELECT store, sum(amount) / (SELECT sum(size) FROM {stores}) FROM {orders} GROUP BY store HAVING count(*) > (SELECT 1)
SELECT store, sum(amount * (SELECT min(size) FROM {stores})) FROM {orders} GROUP BY store
SELECT id IN (SELECT size FROM {stores}) AS k, count(*) FROM {orders} GROUP BY k
SELECT store, count(*) IN (SELECT size FROM {stores}) FROM {orders} GROUP BY store
SELECT id FROM {orders} WHERE store IN (SELECT store FROM {stores})
SELECT id FROM {orders} WHERE store NOT IN (SELECT store FROM {stores})
SELECT id FROM {orders} WHERE store NOT IN (SELECT store FROM {stores} WHERE store IS NOT NULL)
SELECT id FROM {orders} WHERE store NOT IN (SELECT store FROM {stores} WHERE false)
SELECT id FROM {orders} WHERE (store, id) IN (SELECT store, size FROM {stores})
SELECT id FROM {orders} WHERE id IN (SELECT size FROM {stores} WHERE s.store = o.store) AND amount > 0
SELECT id FROM {orders} WHERE id NOT IN (SELECT size FROM {stores} WHERE s.store = o.store)
SELECT id FROM {orders} WHERE kind = 'web' OR id IN (SELECT string(size) FROM {stores} UNION ALL SELECT '04')
SELECT id FROM {orders} WHERE kind = 'shop' OR EXISTS (SELECT * FROM {stores} WHERE s.size = o.id)
SELECT id, NOT EXISTS (SELECT 1 FROM {stores} WHERE s.store = o.store) FROM {orders} WHERE store > ''
WITH big AS (SELECT * FROM {stores} WHERE size > 1) SELECT id FROM {orders} WHERE id < (SELECT size FROM big ORDER BY size DESC LIMIT 1)

-- Aggregates
SELECT store, skewness(amount), kurtosis(amount), mode(kind, true), percentile_disc(0.5) WITHIN GROUP (ORDER BY amount DESC) FROM {orders} GROUP BY store
SELECT skewness(exp(id / 9)), kurtosis(exp(id / 9)), skewness(1), kurtosis(double('inf') * id) FROM range(100)
SELECT store, regr_count(amount, id), regr_avgx(amount, id), regr_avgy(amount, id), regr_slope(amount, id), regr_intercept(amount, id) FROM {orders} GROUP BY store
SELECT regr_r2(1, id), regr_r2(id, 1), regr_r2(1, 1), regr_r2(amount, id), regr_sxx(amount, id), regr_syy(amount, id), regr_sxy(amount, id) FROM {orders}
SELECT listagg(kind, ',') WITHIN GROUP (ORDER BY store DESC, id), listagg(kind, ';') WITHIN GROUP (ORDER BY store DESC, id), listagg(kind, ',') WITHIN GROUP (ORDER BY store DESC NULLS FIRST, id) FROM {orders}
SELECT listagg(DISTINCT store) WITHIN GROUP (ORDER BY store DESC), listagg(binary(kind), X'00'), listagg(id, NULL), listagg(kind, ','), listagg(kind, ';') FROM {orders}
SELECT mode() WITHIN GROUP (ORDER BY id), mode() WITHIN GROUP (ORDER BY id DESC), mode(array(store)), approx_top_k(store, 1) FROM {orders}
SELECT percentile_cont(0.3) WITHIN GROUP (ORDER BY id DESC), percentile_cont(0.3) WITHIN GROUP (ORDER BY id), percentile_disc(0.5) WITHIN GROUP (ORDER BY id), percentile_disc(0) WITHIN GROUP (ORDER BY id), percentile_disc(1) WITHIN GROUP (ORDER BY id), median(ts - TIMESTAMP '2024-01-01') FROM {orders}

-- Sketches. The bytes are compared where they do not depend on the order of rows.
SELECT hex(hll_sketch_agg(id)), hex(hll_sketch_agg(store, 4)), hex(hll_sketch_agg(id) FILTER (WHERE false)), hex(hll_union_agg(CAST(NULL AS BINARY))) FROM {orders}
SELECT md5(hll_sketch_agg(id)), hll_sketch_estimate(hll_sketch_agg(string(id), 14)), hll_sketch_estimate(hll_sketch_agg(id % 100)) FROM range(0, 100000, 1, 1)
SELECT hll_sketch_estimate(hll_union(hll_sketch_agg(id, 14), hll_sketch_agg(-id, 10), true)), hll_sketch_estimate(hll_union(hll_sketch_agg(id), hll_sketch_agg(id * 2))) FROM range(0, 50000, 1, 1)
SELECT hll_sketch_estimate(hll_union_agg(s)) FROM (SELECT hll_sketch_agg(id) s FROM range(0, 50000, 1, 1) GROUP BY id % 5)
SELECT hll_union_agg(s) FROM (SELECT hll_sketch_agg(1, 10) s UNION ALL SELECT hll_sketch_agg(1, 12))
SELECT hll_union_agg(X'00')
SELECT hex(theta_sketch_agg(id)), hex(theta_sketch_agg(store)), hex(theta_sketch_agg(1.5F)), hex(theta_sketch_agg(array(id, 2))), hex(theta_sketch_agg(array(1L))), hex(theta_sketch_agg(id) FILTER (WHERE false)) FROM {orders}
SELECT md5(theta_sketch_agg(id)), theta_sketch_estimate(theta_intersection(theta_sketch_agg(id), theta_sketch_agg(id * 2))), theta_sketch_estimate(theta_difference(theta_sketch_agg(id), theta_sketch_agg(id * 2, 10))), md5(theta_union(theta_sketch_agg(id), theta_sketch_agg(-id))) FROM range(0, 100000, 1, 1)
SELECT theta_sketch_estimate(theta_intersection_agg(s)), theta_sketch_estimate(theta_union_agg(s)) FROM (SELECT theta_sketch_agg(id % 1001) s FROM range(0, 4000, 1, 1) GROUP BY id % 5)
SELECT hex(kll_sketch_agg_bigint(7)), hex(kll_sketch_agg_float(1.5F)), hex(kll_sketch_agg_double(double(id)) FILTER (WHERE id = 1)), hex(kll_sketch_agg_bigint(id) FILTER (WHERE false)) FROM {orders}
SELECT kll_sketch_get_quantile_bigint(s, array(0D, 0.34, 0.5, 1)), kll_sketch_get_rank_bigint(s, array(-1L, 9, 21)), kll_sketch_get_n_bigint(kll_sketch_merge_bigint(s, s)) FROM VALUES (X'05010F00080008001E00000000000000080003000D0000000F0000001300000000000000000000001D0000000000000014000000000000001500000000000000170000000000000019000000000000001B000000000000001D000000000000000000000000000000040000000000000008000000000000000C000000000000001000000000000000') t(s)
SELECT kll_sketch_get_quantile_double(kll_sketch_agg_double(1D), 2)
SELECT bitmap_bucket_number(n), bitmap_bit_position(n) FROM VALUES 0L, -1, 1, 32768, 32769, -32768, -32769, 9223372036854775807, -9223372036854775808 t(n)
SELECT md5(bitmap_construct_agg(id * 999)), md5(bitmap_or_agg(binary(store))), md5(bitmap_and_agg(binary(store))), md5(bitmap_and_agg(X'01') FILTER (WHERE false)) FROM {orders}
SELECT bitmap_construct_agg(32768)

-- Scalar functions
SELECT luhn_check(t), quote(t) FROM VALUES '', '0', '059', ' 0', 'a\\b\'c' t(t)
SELECT try_validate_utf8(b), make_valid_utf8(b) FROM VALUES X'E28280E282', X'F09F41', X'EDA080', X'C3A9' t(b)
SELECT map_zip_with(a, b, (k, x, y) -> array(k, x, y)) FROM VALUES (map(1, 2, 3, 4), map(5L, 6, 3L, 7)), (NULL, map(1L, 1)), (map(), map()), (map(9, NULL), map(8L, 1)) t(a, b)
SELECT string(make_interval(1, -14, 0, 0, -1, 0, 0.5)), string(make_interval()), string(make_interval(0, 0, 0, 0, 0, 0, -0.5)), make_interval(1) - make_interval(0, 1, 1), to_json(struct(make_interval(1) AS i))
SELECT DATE '2020-01-31' + make_interval(0, 1, 0, 1), make_interval(0, 1) + TIMESTAMP_NTZ '2020-01-31', '2020-01-31' + make_interval(0, 1), ts - make_interval(0, id, 0, 1, 1) FROM {orders}
SELECT DATE '2020-01-31' + make_interval(0, 0, 0, 0, 1)
SELECT make_interval(1) = make_interval(1)
SELECT string(aes_decrypt(aes_encrypt(t, '0123456789abcdef01234567', m), '0123456789abcdef01234567', m)), length(aes_encrypt(t, '0123456789abcdef', m)) FROM VALUES '', '0123456789abcdef' a(t), VALUES 'gcm', 'CBC', 'ECB' b(m)
SELECT try_aes_decrypt(X'', '0000111122223333', 'ecb'), try_aes_decrypt(X'00', 'short'), try_aes_decrypt(X'00', '0000111122223333'), try_aes_decrypt(unhex(repeat('00', 32)), '0000111122223333', 'cbc')
SELECT aes_encrypt('a', '0000111122223333', 'ECB', 'NONE')
SELECT aes_encrypt('a', '0000111122223333', 'CBC', 'PKCS', X'', 'a')
SELECT format_number(x, p) FROM VALUES 0D, 0.5, -0.001, 2.5, 1234567.891, -5, double('nan'), double('-inf') a(x), VALUES '#,##0.00', '#.##', '$#,###.0#', '0;(0)', '#,##', '', '000.', '.00', '#', '.##', '#.00 \'%\'' b(p)
SELECT format_number(x, '#,##0.0#'), format_number(int(x), '00') FROM VALUES 0.125, -1234.135, 0 a(x)
SELECT to_char(1.5D, '9.9'), to_char('1.5', '9.9'), to_char(0.1F, '9.9'), to_char(123.456D, '999.99'), to_char(NULL, '9'), to_number('1', NULL)

-- CSV
SELECT to_csv(struct('a,b', 'a"b', ' a ', '', string(NULL), 1e10, 1.50, true, DATE '2020-01-02', TIMESTAMP '2020-01-02 03:04:05.123456', TIMESTAMP_NTZ '2020-01-02', 'a\nb', 'a\\b', '#a', X'4142', INTERVAL 1 DAY, 0.00000001, 'a\\,b', ' ', 'a\rb'))
SELECT to_csv(struct('#a', 'b')), to_csv(struct('a;b', int(NULL), 'x"y'), map('sep', ';', 'nullValue', 'NA', 'escape', '"')), to_csv(struct('a', 1, int(NULL)), map('quoteAll', 'true')), to_csv(struct(int(NULL))), to_csv(struct(' a '), map('ignoreLeadingWhiteSpace', 'false'))
SELECT schema_of_csv('1,1.5,true,2020-01-02,2020-01-02 03:04:05,2020-01-02T03:04:05Z,,12345678901,123456789012345678901,1e3,"1", 1,NaN,2020,1.0,12:30,2020-01,1d,x'), schema_of_csv('1;2', map('sep', ';'))

-- XML
SELECT to_xml(named_struct('_id', 1, 'a', array(1, NULL, 2), 'n', int(NULL), 's', named_struct('_k', '"<&>\'', '_VALUE', '<&>"\']]>'), 'm', map('x', 1, '_y', 2), 't', TIMESTAMP '2020-01-02 03:04:05.123456', 'e', '', 'z', named_struct('q', int(NULL)), 'aa', array(array(1, 2)), 'dc', 0.00000001, 'b', X'4142', 'ss', array(named_struct('u', 1)), 'ea', array()))
SELECT to_xml(named_struct('a', int(NULL))), to_xml(named_struct('a', 1, '_VALUE', 'x', 'b', 2), map('rowTag', 'r')), to_xml(named_struct('a', 1, '_VALUE', 'x')), to_xml(named_struct('a', int(NULL), '_b', int(NULL), 'c', array(int(NULL))), map('nullValue', 'N')), to_xml(named_struct('a', 'x\ny\r\t', '_b', 'x\ny\t'))
SELECT from_xml('<p id="1"><a k="v"> 1 </a><b/><c></c><e>1</e><e>2</e><s> a b </s><m z="0"><x>1</x><y>2</y></m><d>x</d><f>1</f></p>', '_id int, a struct<_k string, _VALUE int>, b string, c int, d int, e int, s string, m map<string, int>, z array<int>, f int')
SELECT from_xml(x, 'a int, b int, _corrupt_record string') FROM VALUES '<p><a>1</a', 'x', '<p><a>x</a><b>1</b></p>', '<p><b>1</b><a>x</a></p>', '<p><A>1</A></p>', '<p><a><z>1</z></a></p>', '<p><a k="1">2</a></p>', '<?xml version="1.0"?><!--c--><p><a>+1</a></p>', '<p/>', NULL t(x)
SELECT from_xml(x, 'a string, _VALUE string') FROM VALUES '<p><a><b>1</b>t</a></p>', '<p>hi</p>', '<p><a><![CDATA[<x>]]>&amp;</a></p>', '<p><a k="1"/></p>', '<p><a> </a></p>', '<p>x<a>1</a>y</p>' t(x)
SELECT from_xml(x, 'a struct<b int, c int>, d int') FROM VALUES '<p><a>1</a></p>', '<p><a/></p>', '<p><a><b>1</b><c>x</c></a><d>1</d></p>' t(x)
SELECT from_xml('<p><a>1</a><a>x</a><a/></p>', 'a array<int>'), from_xml('<p><a>1</a><c>1,000.5</c><d>TRUE</d><e>1.25</e><f>2020-01-02</f><g>2020-01-02T03:04:05+01:00</g></p>', 'a boolean, c double, d boolean, e decimal(3,1), f date, g timestamp'), from_xml('<p>a<x>1</x>b</p>', '_VALUE array<string>'), from_xml('<p xmlns:n="u"><n:a>1</n:a></p>', 'a int, `n:a` int'), from_xml('<p k="N"><a>N</a></p>', 'a string, `@k` int', map('nullValue', 'N', 'attributePrefix', '@'))
SELECT from_xml('<p><a>x</a></p>', 'a int', map('mode', 'FAILFAST'))
SELECT schema_of_xml('<p id="1"><a k="v">1</a><b/><c>1.5</c><d>true</d><e>2020-01-02</e><f>2020-01-02T03:04:05</f><g>1</g><g>x</g><i k="1"/><j><x>1</x>t</j><l>1e3</l><m>1</m><m><n>1</n></m><m>2.5</m><o>1</o><o k="1">2.5</o></p>'), schema_of_xml('<p>1</p>'), schema_of_xml('<p/>')
SELECT xpath_int('<a/>', 'a/b'), xpath_double('<a/>', 'a/b'), xpath_string('<a/>', 'a/b'), xpath('<a/>', 'a/b'), xpath_string('', 'a'), xpath_string('<a/>', ''), xpath_short('<a>70000</a>', 'a'), xpath_int('<a>1e3</a>', 'a'), xpath_int('<a> 9999999999 </a>', 'a'), xpath_string('<n:a xmlns:n="u"><b xmlns="v">1</b></n:a>', 'a/b'), xpath_string('<n:a xmlns:n="u">1</n:a>', 'n:a')
SELECT xpath(x, 'a/b/text() | a/@k | a/comment()'), xpath(x, '//b[@n > 1]/@n'), xpath(x, '//b[last()]/preceding-sibling::b/@n'), xpath(x, '(//b)[2]/text()'), xpath(x, '//@*'), xpath(x, '//b[not(c)][2]/@n'), xpath(x, '//*[starts-with(., "x")]/@n'), xpath(x, '//c/ancestor::*/@*') FROM VALUES '<a k="1"><!--c--><b n="1"><![CDATA[x]]></b><b n="2">z<c>3</c></b><b n="3">4</b></a>' t(x)
SELECT xpath_string(x, 'count(a/b) div 4'), xpath_string(x, 'concat(a/@k, name(a/*[1]), 1)'), xpath_boolean(x, 'a/b = 4'), xpath_boolean(x, 'a/b[c] and a/@k != 1'), xpath_double(x, 'sum(//@n) mod 4'), xpath_string(x, 'substring(a, 2, 2)'), xpath_string(x, '1 div 0'), xpath_string(x, 'string-length(a/b[1])'), xpath_string(x, 'normalize-space(" a  b ")'), xpath_double(x, 'sum(a/b)'), xpath_int(x, 'round(2.5)'), xpath_string(x, 'a/b[position() = 2]/c * 2') FROM VALUES '<a k="1"><b n="1">é</b><b n="2">z<c>3</c></b><b n="3">4</b></a>' t(x)
SELECT xpath('<a/>', '1')
SELECT xpath_string('<a', 'a')

-- Avro and Protobuf. {descriptors} stands for descriptors.pb, which has shop.Order.
SELECT from_avro(b, '{"type":"record","name":"r","fields":[{"name":"id","type":"long"},{"name":"s","type":["null","string"]},{"name":"d","type":{"type":"bytes","logicalType":"decimal","precision":6,"scale":2}},{"name":"t","type":{"type":"long","logicalType":"timestamp-millis"}},{"name":"a","type":{"type":"array","items":"double"}},{"name":"m","type":{"type":"map","values":"bytes"}},{"name":"e","type":{"type":"enum","name":"e","symbols":["A","B"]}},{"name":"u","type":["int","string"]}]}', map('mode', 'PERMISSIVE')) FROM VALUES X'0202026104FB2ED00F02000000000000F87F0002026B02FF0002020278', X'02', NULL t(b)
SELECT from_avro(X'0202026104FB2ED00F02000000000000F87F0002026B02FF0002020278', '{"type":"record","name":"r","fields":[{"name":"id","type":"long"},{"name":"s","type":["null","string"]},{"name":"d","type":{"type":"bytes","logicalType":"decimal","precision":6,"scale":2}},{"name":"t","type":{"type":"long","logicalType":"timestamp-millis"}},{"name":"a","type":{"type":"array","items":"double"}},{"name":"m","type":{"type":"map","values":"bytes"}},{"name":"e","type":{"type":"enum","name":"e","symbols":["A","B"]}},{"name":"u","type":["int","string"]}]}', map('avroSchema', '{"type":"record","name":"r","fields":[{"name":"id","type":"double"},{"name":"z","type":"int","default":7}]}')), schema_of_avro('{"type":"record","name":"r","fields":[{"name":"id","type":["null","double"]}]}', map())
SELECT from_avro(X'03', '"int"', map()), from_avro(X'0204', '["null", "int"]', map()), from_avro(X'020200', '{"type": "array", "items": "int"}', map())
SELECT from_avro(X'80', '"int"', map())
SELECT hex(to_protobuf(named_struct('id', 7L, 'n', -1, 'kind', 'SHOP', 'items', array(named_struct('sku', 'é')), 'tags', map('a', 1), 'at', TIMESTAMP '2024-01-02 03:04:05.678', 'took', INTERVAL '0 00:01:30.5' DAY TO SECOND, 'price', 1.5D, 'raw', X'FF', 'paid', true, 'sizes', array(-1, 2)), 'Order', {descriptors}, map()))
SELECT from_protobuf(to_protobuf(named_struct('id', 7L, 'n', -1, 'kind', 'SHOP', 'items', array(named_struct('sku', 'é')), 'tags', map('a', 1), 'at', TIMESTAMP '2024-01-02 03:04:05.678', 'took', INTERVAL '0 00:01:30.5' DAY TO SECOND, 'price', 1.5D, 'raw', X'FF', 'paid', true, 'sizes', array(-1, 2)), 'Order', {descriptors}, map()), 'shop.Order', {descriptors}, map())
SELECT from_protobuf(b, 'Order', {descriptors}, map('mode', 'PERMISSIVE')) FROM VALUES X'', X'0800', X'1805', X'2200', X'F80101', X'FF', X'2A00', X'3200', NULL t(b)
SELECT from_protobuf(X'2200', 'Order', {descriptors}, map('emit.default.values', 'true'))
SELECT from_protobuf(X'FF', 'Order', {descriptors}, map())
SELECT hex(to_protobuf(named_struct('ID', 1L, 'kind', string(NULL)), 'Order', {descriptors}, map()))
SELECT to_protobuf(named_struct('kind', 'MAIL'), 'Order', {descriptors}, map())
SELECT to_protobuf(named_struct('other', 1), 'Order', {descriptors}, map())
SELECT hex(to_avro(1)), hex(to_avro(-2L)), hex(to_avro('é')), hex(to_avro(1.5D)), hex(to_avro(1.5F)), hex(to_avro(true)), hex(to_avro(X'FF')), hex(to_avro(DATE '2024-01-02')), hex(to_avro(TIMESTAMP '2024-01-02 03:04:05.678')), hex(to_avro(TIMESTAMP_NTZ '2024-01-02 03:04:05')), hex(to_avro(1Y))
SELECT hex(to_avro(12.50)), hex(to_avro(-1.5)), hex(to_avro(CAST(-1 AS DECIMAL(38, 2)))), hex(to_avro(array(1, 2))), hex(to_avro(array(1, NULL))), hex(to_avro(map('a', 1))), hex(to_avro(named_struct('a', 1, 'b', 'x', 'c', int(NULL))))
SELECT hex(to_avro(x)), hex(to_avro(named_struct('x', x, 'n', 1))), hex(to_avro(struct(x + 1 AS y, struct(string(x) AS s) AS z))), hex(to_avro(x, '["null", "long"]')) FROM VALUES 1L, NULL t(x)
SELECT hex(to_avro(named_struct('s', 'x', 'id', 7L, 'e', 'B', 'd', 12.50, 't', TIMESTAMP '2024-01-02 03:04:05.678', 'a', array(1.5D), 'm', map('k', X'FF'), 'u', named_struct('member0', int(NULL), 'member1', 'y')), '{"type":"record","name":"r","fields":[{"name":"id","type":"long"},{"name":"s","type":["null","string"]},{"name":"d","type":{"type":"bytes","logicalType":"decimal","precision":4,"scale":2}},{"name":"t","type":{"type":"long","logicalType":"timestamp-millis"}},{"name":"a","type":{"type":"array","items":"double"}},{"name":"m","type":{"type":"map","values":"bytes"}},{"name":"e","type":{"type":"enum","name":"e","symbols":["A","B"]}},{"name":"u","type":["int","string"]},{"name":"z","type":["null","int"]}]}'))
SELECT hex(to_avro(TIMESTAMP '2024-01-02 03:04:05.678912', '{"type":"long","logicalType":"timestamp-millis"}'))
SELECT to_avro('C', '{"type":"enum","name":"e","symbols":["A","B"]}')
SELECT to_avro(named_struct('other', 1), '{"type":"record","name":"r","fields":[{"name":"id","type":"int"}]}')
SELECT to_avro(named_struct('id', int(NULL)), '{"type":"record","name":"r","fields":[{"name":"id","type":"int"}]}')
SELECT to_avro('x', '"int"')

-- TIME.
SELECT TIME '1:2:3', TIME '12:00', TIME '23:59:59.999999', TIME ' 01:02:03.1234567 ', TIME 'T10:11:12', string(TIME '01:02:03.120'), string(TIME '00:00:00'), typeof(TIME '01:02:03')
SELECT x, try_cast(x AS TIME) FROM VALUES '10', 'T10', 'T10:30', '10:', '10:30:', '10:30:15.', '24:00:00', '10:60', '10:30:15Z', '10:30:15+01:00', '2024-01-02 10:30:15', '10:30:15.987654', '1:2:3 PM', '12:00:00 AM', '12:30pm', '13:00:00 PM', '0:10:00 AM', ' 10:30 ', '', '-1:00:00', '100:00' t(x)
SELECT CAST('x' AS TIME)
SELECT CAST(TIME '10:30:15.987654' AS TIME(0)), CAST(TIME '10:30:15.987654' AS TIME(4)), CAST('10:30' AS TIME WITHOUT TIME ZONE), CAST('10:30' AS TIME(3) WITHOUT TIME ZONE), CAST(NULL AS TIME(1))
SELECT CAST('10:30' AS TIME(7))
SELECT bigint(t), int(t), try_cast(t AS SMALLINT), try_cast(t AS TINYINT), CAST(t AS DECIMAL(11, 6)), CAST(t AS DECIMAL(7, 2)), try_cast(t AS DECIMAL(4, 0)) FROM VALUES TIME '00:01:02.995', TIME '23:59:59.5', NULL t(t)
SELECT smallint(TIME '23:00:00')
SELECT double(TIME '23:00:00')
SELECT CAST(1 AS TIME)
SELECT CAST(TIMESTAMP '2024-01-02 03:04:05' AS TIME)
SELECT CAST(TIME '03:04:05' AS TIMESTAMP_NTZ)
SELECT t < TIME '12:00', t = '09:00:00', t BETWEEN TIME '09:00' AND TIME '17:00', t IN (TIME '09:00', TIME '10:00'), greatest(t, TIME '10:00'), coalesce(t, TIME '00:00'), array(t), named_struct('t', t), map(TIME '01:00', t) FROM VALUES TIME '09:00', TIME '18:30:00.5', NULL t(t)
SELECT coalesce(TIME '10:00', '11:00')
SELECT hash(TIME '10:30:15.5'), xxhash64(TIME '10:30:15.5')
SELECT t, count(*), min(t), max(t), count(DISTINCT t), first(t), collect_list(t), mode(t) FROM VALUES TIME '09:00', TIME '09:00', TIME '08:00:00.25', NULL t(t) GROUP BY t ORDER BY t
SELECT sum(t) FROM VALUES TIME '09:00' t(t)
SELECT TIME '10:00' + INTERVAL 90 MINUTES, INTERVAL '1.5' SECOND + TIME '10:00', TIME '10:00' - INTERVAL 10 HOURS, TIME '10:00' - TIME '12:30:00.5', CAST('10:00' AS TIME(0)) + INTERVAL 1 MINUTE, CAST('10:00' AS TIME(0)) + INTERVAL '0.25' SECOND, TIME '10:00' + INTERVAL 0 DAYS
SELECT TIME '23:00' + INTERVAL 1 HOUR
SELECT TIME '00:00' - INTERVAL 1 SECOND
SELECT TIME '10:00' + INTERVAL 1 MONTH
SELECT TIME '10:00' + TIME '01:00'
SELECT TIME '10:00' + 1
SELECT TIME '10:00' - NULL
SELECT TIME '10:00' + NULL
SELECT TIME '10:00' - '09:00'
SELECT hour(t), minute(t), second(t), extract(SECOND FROM t), extract(SECOND FROM CAST(t AS TIME(2))), date_part('min', t) FROM VALUES TIME '13:14:15.987654', NULL t(t)
SELECT extract(DAY FROM TIME '10:00')
SELECT year(TIME '10:00')
SELECT make_time(0, 0, 0), make_time(23, 59, 59.999999), make_time(1, 2, NULL), make_time('1', 2L, '3.5'), make_time(1, 2, 3.1234567)
SELECT make_time(24, 0, 0)
SELECT make_time(1, 2, 60)
SELECT make_time(1, 2, -0.5)
SELECT to_time('1:2'), to_time('03.04 PM', 'hh.mm a'), to_time('2024-01-02 03:04', 'yyyy-MM-dd HH:mm'), to_time('03', 'HH'), to_time(NULL), try_to_time('x'), try_to_time('25', 'HH'), try_to_time('03:04 +01:00', 'HH:mm XXX')
SELECT try_to_time('2024-01-02', 'yyyy-MM-dd'), try_to_time('04', 'mm'), try_to_time('04', 'hh')
SELECT to_time('x')
SELECT to_time('x', 'HH')
SELECT u, time_trunc(u, TIME '09:32:05.123456'), time_diff(u, TIME '09:32:05.123456', TIME '07:00') FROM VALUES 'hour', 'Minute', 'SECOND', 'MILLISECOND', 'MICROSECOND', NULL t(u)
SELECT time_trunc('SECOND', CAST('09:32:05.12' AS TIME(2))), time_diff('MINUTE', CAST('09:00' AS TIME(0)), TIME '10:00')
SELECT time_trunc('HOUR', '09:32:05')
SELECT time_trunc('DAY', TIME '09:00')
SELECT time_diff('DAY', TIME '09:00', TIME '10:00')
SELECT time('10:30'), time(TIME '10:30'), time(NULL)
SELECT typeof(current_time), typeof(current_time()), typeof(current_time(3)), current_time(0) = time_trunc('SECOND', current_time(0))
SELECT current_time(7)
SELECT make_timestamp(d, t), make_timestamp(d, t, 'Asia/Tokyo'), make_timestamp_ltz(d, t), make_timestamp_ntz(d, t), make_timestamp(d), try_make_timestamp(d, t, 'UTC'), try_make_timestamp_ntz(d, t) FROM VALUES (DATE '2024-03-31', TIME '02:30:00.5'), (NULL, TIME '01:00'), (DATE '2024-01-01', NULL) t(d, t)
SELECT from_json('{"t": "10:30:15.5"}', 't TIME')
SELECT from_csv('10:30:15.5', 't TIME')
SELECT CAST(TIME '10:30' AS VARIANT)
SELECT date_format(TIME '10:30', 'HH')
SELECT concat('at ', TIME '10:30'), length(TIME '10:30')
SELECT percentile_approx(t, 0.5) FROM VALUES TIME '09:00' t(t)
SELECT approx_count_distinct(t) FROM VALUES TIME '09:00' t(t)

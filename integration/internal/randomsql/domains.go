package randomsql

import (
	"slices"
	"strings"
)

// domain is a set of values that are worth trying together. One without a type is a list of
// keywords or constants that no column holds.
type domain struct{ name, sqlType, values string }

func (d domain) constants() []string {
	return strings.Split(strings.ReplaceAll(strings.TrimSpace(d.values), "\n\t\t", " ; "), " ; ")
}

func domainNamed(name string) domain {
	return domains[slices.IndexFunc(domains, func(d domain) bool { return d.name == name })]
}

const (
	integers = "byte short int long small "
	numbers  = integers + "float double plain money fine huge "
	atoms    = numbers + "bool text numeral binary date ts ntz span months "
)

var classes = map[string]string{
	"integer": integers, "number": numbers, "other": numbers, "decimal": "money fine huge",
	"time": "date ts ntz timetext",
	"atom": atoms, "array": "ints texts doubles pairs", "map": "dict intmap",
	"ordered": atoms + "ints texts pair", "any": atoms + "ints texts doubles pairs pair dict intmap",
}

var domains = []domain{
	{"bool", "BOOLEAN", `true ; false ; true`},
	{"byte", "TINYINT", `0Y ; 1Y ; -1Y ; 7Y ; 127Y ; -128Y ; 55Y`},
	{"short", "SMALLINT", `0S ; 1S ; -1S ; 300S ; 32767S ; -32768S ; -25S`},
	{"int", "INT", `0 ; 1 ; -1 ; 2 ; 7 ; -15 ; 250 ; 100000 ; 46341 ; 2147483647 ; -2147483648`},
	{"long", "BIGINT", `0L ; 1L ; -1L ; 3L ; -45L ; 1710064800L ; 1710064800123L ; 2147483648L ; 9007199254740993L
		9223372036854775807L ; -9223372036854775808L`},
	{"small", "INT", `0 ; 1 ; 1 ; 2 ; 2 ; 3 ; 4 ; 5 ; 10 ; 12 ; 16 ; 33 ; -1 ; -2 ; -3 ; -10`},
	{"float", "FLOAT", `0F ; float('-0') ; 1F ; -1.5F ; 0.1F ; 2.5F ; 16777216F ; 1.0E10F ; 3.4028234E38F ; 1.5E-45F
		1234.567F ; float('NaN') ; float('inf') ; float('-inf')`},
	{"double", "DOUBLE", `0D ; double('-0') ; 1D ; -1D ; 0.1D ; 0.5D ; -2.5D ; 1.005D ; 1.0E7D ; 1.0E-4D ; 123456.789D
		2147483647.5D ; 9.223372036854776E18D ; 1.0E21D ; 1.7976931348623157E308D ; 4.9E-324D ; double('NaN')
		double('inf') ; double('-inf')`},
	{"plain", "DOUBLE", `0D ; 1D ; 2D ; -3D ; 0.25D ; 0.35D ; -0.75D ; 2.675D ; 10D ; 1000D ; 99.995D ; -1234.5D ; 8D`},
	{"money", "DECIMAL(12,2)", `0.00 ; 1.00 ; -1.00 ; 0.05 ; 2.50 ; -3.55 ; 19.99 ; 1234.45 ; 9999999999.99
		-9999999999.99`},
	{"fine", "DECIMAL(38,18)", `0.0 ; 1.5 ; -0.000000000000000001 ; 0.0000005 ; 3.141592653589793238
		-12345678901234567890.123456789012345678 ; 99999999999999999999.999999999999999999`},
	{"huge", "DECIMAL(38,0)", `0BD ; 1BD ; -7BD ; 9223372036854775808 ; 99999999999999999999999999999999999999
		-10000000000000000000000000`},
	{"text", "STRING", `'' ; ' ' ; 'a' ; 'b' ; 'abc' ; 'ABC' ; 'aaa' ; ' padded  ' ; 'Hello wORLD' ; 'a,b,,c' ; ','
		'a.b.c' ; 'k:1,j:2,l' ; 'x_%y' ; 'héllo wörld' ; 'Straße' ; 'İstanbul ǆ' ; 'ΟΔΟΣ ΟΔΟΣ' ; '日本語' ; 'a😀b'
		'tab\there\n' ; 'two\nlines' ; 'it\'s "q" \\' ; 'AB-12 cd-345' ; 'é'`},
	{"numeral", "STRING", `'0' ; '1' ; '-1' ; '+7' ; ' 42 ' ; '007' ; '1.5' ; '-.5' ; '5.' ; '1e3' ; '1E-2' ; '1.5d'
		'2f' ; '1L' ; '0x1F' ; '0x1p3' ; '1_000' ; '1,000' ; '128' ; '2147483648' ; '9223372036854775808' ; '1e400'
		'123456789012345678901234567890123456789012' ; 'NaN' ; 'nan' ; '-Infinity' ; '+inf' ; '-nan' ; '' ; '-' ; '.'
		'1e' ; '\t3\n' ; '٣' ; 'true' ; ' F ' ; 'yes' ; 'ff' ; 'Zz' ; '0.005' ; '-0'`},
	{"binary", "BINARY", `X'' ; X'00' ; X'61' ; X'616263' ; X'C3A9' ; X'20612020' ; X'0102030405060708090A'
		X'00610062'`},
	{"bytes", "BINARY", `X'' ; X'FF' ; X'FEFF0061' ; X'FFFE6100' ; X'61C3' ; X'E282AC' ; X'D83DDE00' ; X'0061'
		X'EFBFBD' ; X'80818283848586' ; binary(repeat('xy', 60))`},
	{"date", "DATE", `DATE'1970-01-01' ; DATE'1969-12-31' ; DATE'2024-02-29' ; DATE'2023-01-31' ; DATE'2024-03-10'
		DATE'2024-12-30' ; DATE'2021-01-03' ; DATE'2018-11-04' ; DATE'2000-02-28' ; DATE'1900-03-01' ; DATE'1582-10-10'
		DATE'0001-01-01' ; DATE'9999-12-31'`},
	{"ts", "TIMESTAMP", `TIMESTAMP'1970-01-01 00:00:00Z' ; TIMESTAMP'1969-12-31 23:59:59.999999Z'
		TIMESTAMP'2024-02-29 12:34:56.789Z' ; TIMESTAMP'2024-03-10 09:59:59Z' ; TIMESTAMP'2024-03-10 10:00:00Z'
		TIMESTAMP'2024-03-09 10:30:00Z' ; TIMESTAMP'2024-11-03 08:30:00Z' ; TIMESTAMP'2024-11-03 09:30:00Z'
		TIMESTAMP'2024-03-31 01:00:00Z' ; TIMESTAMP'2024-10-27 00:30:00Z' ; TIMESTAMP'2024-10-27 01:30:00.000001Z'
		TIMESTAMP'2018-11-04 03:00:00Z' ; TIMESTAMP'2018-02-18 02:30:00Z' ; TIMESTAMP'2024-04-06 15:10:00Z'
		TIMESTAMP'2023-12-31 23:59:59.5Z' ; TIMESTAMP'1880-06-15 12:00:00Z' ; TIMESTAMP'0001-01-01 00:00:00Z'
		TIMESTAMP'9999-12-31 23:59:59.999999Z' ; TIMESTAMP'2100-07-01 00:00:00Z'`},
	{"ntz", "TIMESTAMP_NTZ", `TIMESTAMP_NTZ'1970-01-01 00:00:00' ; TIMESTAMP_NTZ'2024-03-10 02:30:00'
		TIMESTAMP_NTZ'2024-11-03 01:30:00' ; TIMESTAMP_NTZ'2024-10-27 02:30:00.25'
		TIMESTAMP_NTZ'2024-01-31 23:59:59.999999' ; TIMESTAMP_NTZ'2018-11-04 00:00:00'
		TIMESTAMP_NTZ'1500-03-01 01:02:03'`},
	{"timetext", "STRING", `'2024-03-10' ; '2024-3-9' ; '2024' ; '2024-02' ; '2024-02-30' ; ' 2024-03-10 '
		'2024-03-10 02:30:00' ; '2024-11-03 01:30:00' ; '2024-03-10T10:00:00Z' ; '2024-03-10T10:00:00.123456789+05:30'
		'2024-03-10 10:00:00 America/New_York' ; '2024-03-10 10:00:00 UTC+1' ; '2024-03-10 10:00:00-0800'
		'2024-03-10 10:00' ; '2024-03-10 10' ; '2024-03-10T' ; '2024-03-10 24:00:00' ; '2024-03-10 10:00:60'
		'2024-03-10 10:00:00.' ; '2024-03-10 10:00:00.120' ; '2024-03-10T10:00Z' ; '2024-03-10 junk' ; '10/03/2024'
		'03/10/24 1:05 PM' ; '20240310' ; '20240310102030' ; '10 Mar 2024' ; 'march 9, 2024' ; '+12024-01-01'
		'-0044-03-15' ; '0000-01-01' ; '24-03-10' ; '' ; 'soon' ; '1710064800' ; '2024-070'
		'10/Mar/2024:10:00:00 +0100' ; '2024-03-10T10:00:00.120+01:00' ; '2024-03-10 10:00:00 PST'`},
	{"span", "INTERVAL DAY TO SECOND", `INTERVAL '0' SECOND ; INTERVAL '1' DAY ; INTERVAL '24' HOUR
		INTERVAL '-90' MINUTE ; INTERVAL 1 MICROSECOND ; INTERVAL '1 02:03:04.5' DAY TO SECOND
		INTERVAL '-400 23' DAY TO HOUR ; INTERVAL 2 WEEKS ; INTERVAL '1 hour 30 minutes' ; INTERVAL '106700000' DAY`},
	{"months", "INTERVAL YEAR TO MONTH", `INTERVAL '0' MONTH ; INTERVAL 1 MONTH ; INTERVAL -1 YEAR
		INTERVAL '2-11' YEAR TO MONTH ; INTERVAL '-13' MONTH ; INTERVAL '178956970' YEAR`},
	{"spantext", "STRING", `'1' ; '-5' ; '1-2' ; '1-12' ; '1 02:03:04' ; '+1 2:3:4.5' ; '1 24:00:00' ; '10:30' ; '1.5'
		'' ; '1 day' ; 'INTERVAL \'1\' DAY' ; 'interval \'1-2\' year to month'`},
	{"ints", "ARRAY<INT>", `array(1) ; array(1, 2, 3) ; array(3, NULL, 1, 3) ; array(2147483647, 1)
		array(0, -1, 0, 2, 7) ; array(int(NULL)) ; slice(array(1), 1, 0)`},
	{"texts", "ARRAY<STRING>", `array('a') ; array('b', 'a', 'b') ; array('', NULL, 'é', 'abc') ; array('1', '2', '3')
		slice(array(''), 1, 0)`},
	{"doubles", "ARRAY<DOUBLE>", `array(1D, double('NaN'), -1D, double('NaN')) ; array(0D, 0.5D)
		array(double('inf'), NULL) ; array(0.1D)`},
	{"pair", "STRUCT<n: INT, s: STRING>", `named_struct('n', 1, 's', 'a') ; named_struct('n', 1, 's', 'b')
		named_struct('n', int(NULL), 's', '7') ; named_struct('n', -2, 's', string(NULL))`},
	{"pairs", "ARRAY<STRUCT<n: INT, s: STRING>>", `array(named_struct('n', 2, 's', 'a'), named_struct('n', 1, 's', 'b'))
		array(named_struct('n', 1, 's', 'a'), NULL)
		array(named_struct('n', 1, 's', 'a'), named_struct('n', 1, 's', NULL))
		array(named_struct('n', int(NULL), 's', 'z'))`},
	{"dict", "MAP<STRING,INT>", `map('a', 1) ; map('b', 2, 'abc', NULL, '', 0) ; map('é', -1, '1', 7)
		CAST(map() AS MAP<STRING,INT>)`},
	{"intmap", "MAP<INT,STRING>", `map(1, 'a') ; map(2, 'b', 0, NULL, -1, '3')`},
	{"json", "STRING", `'{"a":1,"b":"x"}' ; '{"a": {"b": [1, 2.50, {"c": null}]}, "d": true}' ; '[1,2,3]'
		'[{"a":1},{"a":2,"b":"y"},{"b":[]}]' ; '{"a":"1","b":2}' ; '{"a":1.0,"b":{"c": 1e2}}' ; '{"a":null}'
		'{"a":1,"a":2}' ; '{"A":3,"b":"\\u00e9\\n\\"😀"}' ; '{"a":[[1,2],[3]],"b":[]}' ; '{"a":99999999999,"b":false}'
		'{"a":[{"b":1},{"b":"x"},{"c":2}]}' ; '{"a":"2024-03-10T10:00:00Z","b":"2024-03-10"}' ; '{"a":"NaN","b":"YQ=="}'
		'{}' ; '[]' ; '' ; ' ' ; 'null' ; '7' ; '"s"' ; '{"a":1' ; '{"a":1} x' ; '{a:1}' ; '{\'a\':\'q\'}' ; '{"a":01}'
		'{"a":-0,"b":-0.0}' ; '{"a b":1,"a.b":2}' ; '["a",null,1]' ; '{"a":1,}'`},
	{"csv", "STRING", `'1,a,2.5' ; '1,a' ; '1,a,2,3' ; '' ; ',' ; ',,' ; ' 1, a , 2 ' ; '"1","a,b","1,000.5"'
		'1,"",NA' ; '1,"a\\"b",2' ; '1,"a""b",2' ; '1,"a"b,2' ; '1,a"b,2' ; '1,"a" ,2' ; '1, "a",2' ; '1,"a,2'
		'1,"a\\\\",2' ; '1,a\\,2' ; '1;é;2' ; '1\t日本\t2' ; '1,"a\nb",2' ; 'x,TRUE,2024-03-10'
		'2024-03-10 02:30:00,false,1e2' ; '#1,b,-Inf' ; '1,\'a,b\',2'`},
	{"columns", "", `'a INT, b STRING, c DOUBLE' ; 'a BIGINT, b BINARY, c DECIMAL(6,1)'
		'a TIMESTAMP, b BOOLEAN, c DATE' ; 'a STRING, b STRING'`},
	{"csvoptions", "", `map('sep', ';') ; map('delimiter', '\t') ; map('escape', '"') ; map('nullValue', 'NA')
		map('mode', 'FAILFAST') ; map('quote', '\'')`},
	{"path", "STRING", `'$' ; '$.a' ; '$.a' ; '$.b' ; '$.a.b' ; '$.a.b[1]' ; '$.a.b[2].c' ; '$[0]' ; '$[*]' ; '$[*].a'
		'$[1].b' ; '$.a[*].b' ; '$.a[0][*]' ; '$.a[*]' ; '$.a[*][0]' ; '$[\'a b\']' ; '$[\'a.b\']' ; '$.*' ; '$..a'
		'a' ; '' ; '$.a[-1]' ; '$.A'`},
	{"url", "STRING", `'https://example.com/a/b?x=1&y=2#top' ; 'http://user:pw@example.com:8080/p%20q?x=a+b&x=2&z'
		'example.com/path' ; '/rel?x=' ; 'mailto:a@example.com' ; '' ; 'http://under_score.example/'
		'http://[::1]:80/' ; 'http://example.com' ; 'http://example.com/a b' ; 'http://example.com/é?x=%C3%A9'
		'http://example.com/%zz' ; 'file:///tmp/x' ; '//example.com?#' ; 'http://' ; 'http://10.0.0.1/?a[]=1'
		'a+b%26c%2' ; '%E2%82%AC~*%FF' ; 'http://999.1.1.1/' ; ':x'`},
	{"part", "STRING", `'HOST' ; 'PATH' ; 'QUERY' ; 'REF' ; 'PROTOCOL' ; 'FILE' ; 'AUTHORITY' ; 'USERINFO' ; 'host'`},
	{"encoded", "STRING", `'' ; 'YQ==' ; 'YQ' ; 'YWJj' ; 'YW Jj\n' ; 'Y' ; 'YQ=' ; 'YQ==YQ==' ; '_-8=' ; '4a4B' ; 'F'
		'zz' ; '=' ; 'YWI=' ; 'é'`},
	{"like", "STRING", `'' ; '%' ; 'a%' ; '%c' ; '%b%' ; '_' ; 'a_c' ; 'a_b' ; '%\\%%' ; 'x\\_%' ; 'A%C' ; '%l_nes'
		'a%a%a' ; 'a.b.c' ; 'a\\' ; '\\a' ; 'H%'`},
	{"regexp", "STRING", `'' ; 'a' ; ',' ; '(a)' ; '\\.' ; '.' ; '(\\w+) (\\w+)' ; '([A-Z]+)-(\\d+)' ; '\\s+' ; '^(.)'
		'(.)$' ; '(a*)' ; '(a|b)?c' ; '[^a-z]' ; '(?i)(HELLO|é)' ; '\\b' ; '(\\p{L}+)' ; '(\\p{Alpha}{2})' ; '(?s)(o.l)'
		'(?m)^(\\w)' ; '(.+?),' ; '(?<first>\\S)\\S*' ; '\\Q.\\E' ; '[,:]' ; '(' ; '[a' ; '*'`},
	{"replacement", "STRING", `'' ; '-' ; '<$0>' ; '$1' ; '$2$1' ; '\\$' ; '$' ; 'é\\\\'`},
	{"zone", "STRING", `'UTC' ; 'America/Los_Angeles' ; 'Europe/Berlin' ; 'Asia/Kathmandu' ; '+05:30' ; '-8' ; 'GMT+1'
		'PST' ; 'EST' ; 'Z' ; 'utc' ; 'Mars/Base' ; '' ; '+19:00'`},
	{"unit", "STRING", `'year' ; 'YYYY' ; 'quarter' ; 'MM' ; 'month' ; 'week' ; 'DAY' ; 'dd' ; 'hour' ; 'minute'
		'second' ; 'millisecond' ; 'microsecond' ; 'decade'`},
	{"weekday", "STRING", `'Mon' ; 'tu' ; 'SUNDAY' ; 'thu' ; 'Sat' ; 'x' ; ' fri'`},
	{"pattern", "", `'yyyy-MM-dd' ; 'yyyy-MM-dd HH:mm:ss' ; 'yyyy-MM-dd HH:mm:ss.SSS' ; "yyyy-MM-dd'T'HH:mm:ssXXX"
		"yyyy-MM-dd'T'HH:mm:ss[.SSSSSSSSS]XXX" ; 'dd/MM/yyyy' ; 'MM/dd/yy h:mm a' ; 'yyyyMMdd' ; 'yyyyMMddHHmmss'
		'd MMM yyyy' ; 'MMMM d, y' ; 'yyyy-M-d' ; 'yyyy-DDD' ; 'yyyy' ; 'yyyy-MM' ; 'dd/MMM/yyyy:HH:mm:ss Z'
		'yyyy-MM-dd[ HH:mm[:ss]]' ; 'yyyy-MM-dd HH:mm:ss VV' ; 'yyyy-MM-dd HH:mm:ssxx' ; 'yyyy-MM-dd HH:mm:ss z'`},
	{"printed", "", `'E EEEE' ; 'G GGGG y' ; 'Q QQ QQQ QQQQ' ; 'D DD' ; 'F' ; 'h K k hh a' ; 'S SSSSSS'
		'X XX XXXXX x xxx' ; 'Z ZZZZ ZZZZZ' ; 'O OOOO' ; 'VV' ; 'z' ; 'L LLL LLLL' ; "'week' ''yy''" ; 'yyyyy' ; 'YYYY'
		'w' ; 'ddd' ; 'b' ; '' ; 'yyyy年M月'`},
	{"field", "", `YEAR ; YEAROFWEEK ; QUARTER ; MONTH ; WEEK ; DAY ; DOW ; DAYOFWEEK_ISO ; DOY ; HOUR ; MINUTE ; SECOND
		secs ; EPOCH`},
	{"step", "", `YEAR ; QUARTER ; MONTH ; WEEK ; DAY ; DAYOFYEAR ; HOUR ; MINUTE ; SECOND ; MILLISECOND
		MICROSECOND`},
	{"charset", "", `'UTF-8' ; 'us-ascii' ; 'ISO-8859-1' ; 'UTF-16' ; 'UTF-16BE' ; 'UTF-16LE' ; 'latin9'`},
	{"compare", "", `= ; == ; != ; <> ; < ; <= ; > ; >= ; <=> ; IS DISTINCT FROM`},
	{"type", "", `BOOLEAN ; TINYINT ; SMALLINT ; INT ; BIGINT ; FLOAT ; DOUBLE ; DECIMAL ; DECIMAL(5,2) ; DECIMAL(38,10)
		STRING ; BINARY ; DATE ; TIMESTAMP ; TIMESTAMP_NTZ`},
	{"spantype", "", `INTERVAL DAY ; INTERVAL HOUR TO MINUTE ; INTERVAL DAY TO SECOND ; INTERVAL SECOND ; INTERVAL YEAR
		INTERVAL MONTH ; INTERVAL YEAR TO MONTH`},
	{"nestedtype", "", `ARRAY<STRING> ; ARRAY<TINYINT> ; ARRAY<DOUBLE> ; MAP<STRING,STRING> ; MAP<BIGINT,INT>
		STRUCT<x: BIGINT, y: INT> ; ARRAY<STRUCT<x: STRING, y: STRING>>`},
	{"schema", "", `'a INT, b STRING' ; 'a STRING, b DOUBLE' ; 'a BIGINT, b BOOLEAN' ; 'a DECIMAL(5,2)'
		'a TIMESTAMP, b DATE' ; 'a FLOAT, b BINARY' ; 'ARRAY<INT>' ; 'ARRAY<STRING>'
		'ARRAY<STRUCT<a: INT, b: STRING>>' ; 'MAP<STRING,STRING>' ; 'MAP<STRING,INT>'
		'a STRUCT<b: ARRAY<STRING>>, d BOOLEAN' ; 'a ARRAY<STRUCT<b: INT>>' ; 'a ARRAY<ARRAY<INT>>, b STRING'`},
}

// Asks Spark questions, and prints one answer a line. The arguments are a folder to work in, and what to ask:
//
//   expressions  Standard input is a recording of internal/testkit/sparktest without its answers. The
//                names of Spark's functions follow the answers.
//   queries      Standard input has a query on each line, as a JSON string.
//   examples     The queries are those that DESCRIBE FUNCTION EXTENDED prints for each function.
//
// A scalar expression is analysed, optimised and compiled as in any query, and the compiled code
// is then given one row at a time, so that an error in one row does not hide the others.

import com.fasterxml.jackson.databind.JsonNode;
import com.fasterxml.jackson.databind.ObjectMapper;
import com.fasterxml.jackson.databind.node.ArrayNode;
import com.fasterxml.jackson.databind.node.ObjectNode;
import java.io.BufferedReader;
import java.io.IOException;
import java.io.InputStreamReader;
import java.nio.charset.StandardCharsets;
import java.util.ArrayList;
import java.util.HexFormat;
import java.util.List;
import java.util.StringJoiner;
import java.util.function.UnaryOperator;
import java.util.regex.Matcher;
import java.util.regex.Pattern;
import org.apache.spark.SparkThrowable;
import org.apache.spark.sql.Dataset;
import org.apache.spark.sql.Encoders;
import org.apache.spark.sql.Row;
import org.apache.spark.sql.SparkSession;
import org.apache.spark.sql.catalyst.InternalRow;
import org.apache.spark.sql.catalyst.expressions.SpecializedGetters;
import org.apache.spark.sql.catalyst.expressions.UnsafeProjection;
import org.apache.spark.sql.catalyst.plans.logical.LogicalPlan;
import org.apache.spark.sql.catalyst.plans.logical.Project;
import org.apache.spark.sql.catalyst.util.ArrayData;
import org.apache.spark.sql.catalyst.util.MapData;
import org.apache.spark.sql.execution.QueryExecution;
import org.apache.spark.sql.types.*;
import org.apache.spark.unsafe.types.UTF8String;
import scala.collection.immutable.Seq;

public class SparkAnswers {
  static final ObjectMapper JSON = new ObjectMapper();

  public static void main(String[] args) throws Exception {
    SparkSession spark =
        SparkSession.builder()
            .master("local[1]")
            .config("spark.driver.bindAddress", "127.0.0.1")
            .config("spark.driver.host", "127.0.0.1")
            .config("spark.log.level", "OFF")
            .config("spark.ui.enabled", false)
            .config("spark.sql.adaptive.enabled", false)
            .config("spark.sql.shuffle.partitions", 1)
            .config("spark.sql.session.timeZone", "UTC")
            .config("spark.sql.timeType.enabled", true)
            .config("spark.sql.warehouse.dir", args[0])
            .getOrCreate();
    switch (args[1]) {
      case "queries" -> answerQueries(spark);
      case "examples" -> answerExamples(spark);
      default -> answerExpressions(spark, JSON.readTree(System.in));
    }
    spark.stop();
  }

  static void print(Object answer) throws IOException {
    System.out.write(JSON.writeValueAsBytes(answer));
    System.out.println();
  }

  static List<String> texts(SparkSession spark, String sql) {
    return spark.sql(sql).as(Encoders.STRING()).collectAsList();
  }

  static void answerQueries(SparkSession spark) throws IOException {
    BufferedReader lines = new BufferedReader(new InputStreamReader(System.in, StandardCharsets.UTF_8));
    for (String line = lines.readLine(); line != null; line = lines.readLine()) {
      print(answerQuery(spark, JSON.readTree(line).asText()));
    }
  }

  // An example follows a prompt, and ends with a semicolon at the end of a line, or else with its line.
  static final Pattern EXAMPLE = Pattern.compile("(?m)^\\s*> ((?:(?!^\\s*> )[\\s\\S])+?(?=;\\s*$)|.+)");

  static void answerExamples(SparkSession spark) throws IOException {
    for (String name : texts(spark, "SHOW FUNCTIONS")) {
      SparkSession session = spark.newSession();
      boolean configured = false;
      Matcher examples = EXAMPLE.matcher(String.join("\n", texts(spark, "DESCRIBE FUNCTION EXTENDED `" + name + "`")));
      while (examples.find()) {
        String sql = examples.group(1);
        if (sql.regionMatches(true, 0, "SET ", 0, 4)) {
          String[] setting = sql.substring(4).split("=");
          session.sql(sql);
          configured = !setting[1].trim().equals(spark.conf().get(setting[0].trim()));
        } else {
          print(answerQuery(configured ? session : spark, sql).put("function", name).put("configured", configured));
        }
      }
    }
  }

  static ObjectNode answerQuery(SparkSession spark, String sql) {
    ObjectNode answer = JSON.createObjectNode().put("sql", sql);
    try {
      QueryExecution query = spark.sql(sql).queryExecution();
      StructField[] fields = query.analyzed().schema().fields();
      InternalRow[] rows = query.executedPlan().executeCollect();
      ArrayNode names = answer.putArray("names"), types = answer.putArray("types"), values = answer.putArray("rows");
      for (StructField field : fields) {
        names.add(field.name());
        types.add(field.dataType().catalogString());
      }
      for (InternalRow row : rows) {
        ArrayNode shown = values.addArray();
        for (int i = 0; i < fields.length; i++) {
          shown.add(show(row, i, fields[i].dataType()));
        }
      }
    } catch (Throwable error) {
      answer.put("failed", condition(error));
    }
    return answer;
  }

  static void answerExpressions(SparkSession spark, JsonNode recording) throws IOException {
    Dataset<Row> table = spark.sql(tableQuery(recording.get("columns")));
    InternalRow[] rows = table.queryExecution().executedPlan().executeCollect();
    // A checkpoint hides the values from the optimiser, which would fold them.
    table.localCheckpoint().createOrReplaceTempView("t");
    for (JsonNode question : recording.get("cases")) {
      spark.conf().set("spark.sql.session.timeZone", question.get("zone").asText());
      print(answer(spark, question, rows));
    }
    print(texts(spark, "SHOW FUNCTIONS"));
  }

  static String tableQuery(JsonNode columns) {
    StringJoiner rows = new StringJoiner(", ");
    for (int row = 0; row < columns.get(0).get("values").size(); row++) {
      StringJoiner values = new StringJoiner(", ", "(", ")");
      for (JsonNode column : columns) {
        values.add("CAST(%s AS %s)".formatted(column.get("values").get(row).asText(), column.get("type").asText()));
      }
      rows.add(values.toString());
    }
    return "SELECT * FROM VALUES %s AS t(%s)".formatted(rows, String.join(", ", columns.findValuesAsText("name")));
  }

  static ObjectNode answer(SparkSession spark, JsonNode question, InternalRow[] rows) {
    ObjectNode answer = JSON.createObjectNode();
    boolean grouped = question.path("aggregate").asBoolean();
    String sql = question.get("sql").asText();
    QueryExecution query;
    try {
      String rest = grouped ? " GROUP BY grp ORDER BY grp" : "";
      query = spark.sql("SELECT " + sql + " AS v FROM t" + rest).queryExecution();
    } catch (Throwable error) {
      return answer.put("refused", condition(error));
    }
    DataType type = query.analyzed().schema().fields()[0].dataType();
    answer.put("type", type.catalogString());
    List<String> values = new ArrayList<>();
    try {
      if (grouped) {
        for (InternalRow row : query.executedPlan().executeCollect()) {
          values.add(show(row, 0, type));
        }
      } else {
        UnaryOperator<InternalRow> compiled = compile(query.optimizedPlan());
        for (InternalRow row : rows) {
          values.add(evaluate(compiled, row, type));
          // An error leaves its entries behind in the builder of a map.
          if (values.getLast().startsWith("!") && sql.matches("(?s).*(map|transform_keys).*")) {
            compiled = compile(query.optimizedPlan());
          }
        }
      }
    } catch (Throwable error) {
      return answer.put("failed", condition(error));
    }
    ArrayNode list = answer.putArray("values");
    values.forEach(list::add);
    return answer;
  }

  @SuppressWarnings({"unchecked", "rawtypes"})
  static UnaryOperator<InternalRow> compile(LogicalPlan plan) {
    if (!(plan instanceof Project project)) {
      return row -> row;
    }
    UnaryOperator<InternalRow> child = compile(project.child());
    UnsafeProjection projection = UnsafeProjection.create((Seq) project.projectList(), project.child().output());
    projection.initialize(0);
    return row -> projection.apply(child.apply(row));
  }

  static String evaluate(UnaryOperator<InternalRow> compiled, InternalRow row, DataType type) {
    try {
      return show(compiled.apply(row), 0, type);
    } catch (Throwable error) {
      return "!" + condition(error);
    }
  }

  static String condition(Throwable error) {
    if (error instanceof SparkThrowable named && named.getCondition() != null) {
      return named.getCondition();
    }
    return error.getClass().getSimpleName();
  }

  // show prints a value as sparktest does, with none of Spark's own formatting.
  static String show(SpecializedGetters from, int at, DataType type) {
    if (from.isNullAt(at)) {
      return "null";
    }
    Object value = from.get(at, type);
    StringJoiner parts = new StringJoiner(", ", "[", "]");
    if (value instanceof ArrayData array) {
      for (int i = 0; i < array.numElements(); i++) {
        parts.add(show(array, i, ((ArrayType) type).elementType()));
      }
    } else if (value instanceof MapData map) {
      for (int i = 0; i < map.numElements(); i++) {
        parts.add(show(map.keyArray(), i, ((MapType) type).keyType()));
        parts.add(show(map.valueArray(), i, ((MapType) type).valueType()));
      }
    } else if (value instanceof InternalRow struct) {
      for (int i = 0; i < struct.numFields(); i++) {
        parts.add(show(struct, i, ((StructType) type).fields()[i].dataType()));
      }
    } else {
      return showAtom(value);
    }
    return parts.toString();
  }

  static String showAtom(Object value) {
    return switch (value) {
      case UTF8String text when text.isValid() -> "'" + text + "'";
      case UTF8String text -> showAtom(text.getBytes());
      case byte[] bytes -> "x" + HexFormat.of().formatHex(bytes);
      case Decimal decimal -> decimal.toJavaBigDecimal().toPlainString();
      default -> value.toString();
    };
  }
}

import java.io.BufferedReader;
import java.io.InputStreamReader;
import java.io.PrintStream;
import java.nio.charset.StandardCharsets;
import java.util.List;
import java.util.Map;
import java.util.concurrent.Future;
import org.apache.flink.configuration.Configuration;
import org.apache.flink.core.execution.JobClient;
import org.apache.flink.table.api.EnvironmentSettings;
import org.apache.flink.table.api.TableEnvironment;
import org.apache.flink.table.api.TableResult;
import org.apache.flink.types.Row;
import org.apache.flink.util.CloseableIterator;
import org.apache.flink.util.ExceptionUtils;
import org.apache.paimon.shade.jackson2.com.fasterxml.jackson.databind.JsonNode;
import org.apache.paimon.shade.jackson2.com.fasterxml.jackson.databind.ObjectMapper;
import org.apache.paimon.shade.jackson2.com.fasterxml.jackson.databind.node.ArrayNode;
import org.apache.paimon.shade.jackson2.com.fasterxml.jackson.databind.node.ObjectNode;

/**
 * Runs Flink SQL on the warehouse that is its argument. Each line of standard input is a request, and is
 * answered by a line {"rows": [...]} or {"error": text}.
 *
 * <ul>
 *   <li>{"op": "batch", "sql"} runs a statement to its end.
 *   <li>{"op": "start", "statements"} leaves the last of them running as a streaming job, which never restarts.
 *   <li>{"op": "failure"} gives the row {"failure"} if that job has failed.
 *   <li>{"op": "stop"} does the same, and cancels the job.
 * </ul>
 */
public final class FlinkSql {
    private static final ObjectMapper JSON = new ObjectMapper();

    private final String warehouse;
    private final TableEnvironment batch;
    private JobClient job;
    private Future<String> result; // why the job has ended

    private FlinkSql(String warehouse) {
        this.warehouse = warehouse;
        this.batch = environment(Map.of("execution.runtime-mode", "batch", "table.dml-sync", "true"));
    }

    public static void main(String[] args) throws Exception {
        PrintStream answers = System.out;
        System.setOut(System.err); // where Log4j then prints
        FlinkSql flink = new FlinkSql(args[0]);
        BufferedReader in = new BufferedReader(new InputStreamReader(System.in, StandardCharsets.UTF_8));
        for (String line; (line = in.readLine()) != null; ) {
            ObjectNode answer = JSON.createObjectNode();
            try {
                flink.run(JSON.readTree(line), answer.putArray("rows"));
            } catch (Exception e) {
                answer.put("error", ExceptionUtils.stringifyException(e));
            }
            answers.println(answer);
        }
        System.exit(0); // Flink's thread pools would keep the JVM alive
    }

    private TableEnvironment environment(Map<String, String> options) {
        Configuration config = Configuration.fromMap(options);
        config.setString("parallelism.default", "1");
        config.setString("table.exec.sink.upsert-materialize", "NONE");
        for (String key : List.of("rest.bind-address", "jobmanager.bind-host", "taskmanager.bind-host", "taskmanager.host")) {
            config.setString(key, "127.0.0.1");
        }
        TableEnvironment tables = TableEnvironment.create(EnvironmentSettings.newInstance().withConfiguration(config).build());
        tables.executeSql("CREATE CATALOG paimon WITH ('type'='paimon', 'cache-enabled'='false', 'warehouse'='" + warehouse + "')");
        tables.useCatalog("paimon");
        return tables;
    }

    private void run(JsonNode request, ArrayNode out) throws Exception {
        switch (request.get("op").asText()) {
            case "batch" -> collect(batch.executeSql(request.get("sql").asText()), out);
            case "start" -> start(request.get("statements"));
            case "failure" -> failed(out);
            case "stop" -> stop(out);
            default -> throw new IllegalArgumentException("unknown operation " + request.get("op"));
        }
    }

    private static void collect(TableResult result, ArrayNode out) throws Exception {
        List<String> names = result.getResolvedSchema().getColumnNames();
        try (CloseableIterator<Row> rows = result.collect()) {
            while (rows.hasNext()) {
                Row row = rows.next();
                ObjectNode json = out.addObject();
                for (int i = 0; i < names.size(); i++) {
                    json.putPOJO(names.get(i), row.getField(i));
                }
            }
        }
    }

    private void start(JsonNode statements) {
        // The pause makes sure that each checkpoint has rows of datagen, which gives them once a second.
        TableEnvironment streaming = environment(Map.of(
                "execution.checkpointing.interval", "1200 ms", "execution.checkpointing.min-pause", "1200 ms", "restart-strategy.type", "none"));
        for (JsonNode sql : statements) {
            job = streaming.executeSql(sql.asText()).getJobClient().orElse(null);
        }
        result = job.getJobExecutionResult().handle((ended, e) -> e == null ? "it has ended" : ExceptionUtils.stringifyException(e));
    }

    private boolean failed(ArrayNode out) throws Exception {
        boolean failed = result.isDone();
        if (failed) {
            out.addObject().put("failure", result.get());
        }
        return failed;
    }

    private void stop(ArrayNode out) throws Exception {
        if (!failed(out)) {
            job.cancel().get();
            result.get();
        }
    }
}

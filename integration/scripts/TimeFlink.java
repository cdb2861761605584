import org.apache.flink.configuration.Configuration;
import org.apache.flink.table.api.TableEnvironment;

/** Takes a folder for checkpoints, then statements. Prints the seconds that the last took, without Java's start. */
public class TimeFlink {
    public static void main(String[] args) throws Exception {
        Configuration settings = new Configuration();
        settings.setString("parallelism.default", String.valueOf(Runtime.getRuntime().availableProcessors()));
        settings.setString("pipeline.object-reuse", "true");
        settings.setString("table.local-time-zone", "UTC");
        settings.setString("execution.checkpointing.interval", "10 s");
        settings.setString("execution.checkpointing.dir", "file://" + args[0]);
        settings.setString("restart-strategy.type", "none");
        settings.setString("rest.address", "127.0.0.1");
        for (String part : new String[] {"rest.bind-address", "jobmanager.bind-host", "taskmanager.bind-host"}) {
            settings.setString(part, "127.0.0.1");
        }
        TableEnvironment tables = TableEnvironment.create(settings);
        for (int i = 1; i < args.length - 1; i++) {
            tables.executeSql(args[i]);
        }
        var job = tables.executeSql(args[args.length - 1]);
        long began = System.nanoTime();
        job.await();
        System.out.println((System.nanoTime() - began) / 1e9);
        System.exit(0);
    }
}

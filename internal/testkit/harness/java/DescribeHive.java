import java.util.List;
import java.util.Map;
import org.apache.paimon.catalog.*;
import org.apache.paimon.options.Options;
import org.apache.paimon.shade.jackson2.com.fasterxml.jackson.core.type.TypeReference;
import org.apache.paimon.shade.jackson2.com.fasterxml.jackson.databind.ObjectMapper;

/**
 * Prints a line for each table: all that the Hive metastore has of it and its partitions. The arguments
 * are the catalog's options, as JSON, and the tables. Reflection lets it compile without Hive's jars.
 */
public final class DescribeHive {
    public static void main(String[] args) throws Exception {
        Map<String, String> options = new ObjectMapper().readValue(args[0], new TypeReference<>() {});
        Catalog hive = CatalogFactory.createUnwrappedCatalog(CatalogContext.create(Options.fromMap(options)), DescribeHive.class.getClassLoader());
        for (String name : List.of(args).subList(1, args.length)) {
            for (String method : List.of("getHmsTable", "listPartitionsFromHms")) {
                System.out.print(hive.getClass().getMethod(method, Identifier.class).invoke(hive, Identifier.fromString(name)));
            }
            System.out.println();
        }
        System.exit(0);
    }
}

import org.apache.paimon.catalog.*;
import org.apache.paimon.options.Options;
import org.apache.paimon.schema.Schema;
import org.apache.paimon.shade.jackson2.com.fasterxml.jackson.databind.JsonNode;
import org.apache.paimon.shade.jackson2.com.fasterxml.jackson.databind.ObjectMapper;
import org.apache.paimon.table.FileStoreTable;
import org.apache.paimon.types.DataTypeJsonParser;

/**
 * Creates and opens a table in the warehouse args[0] for each schema of the JSON array on standard
 * input, and prints a line for each: empty if that worked, else the reason.
 */
public final class SchemaVerdicts {
    public static void main(String[] args) throws Exception {
        Options options = new Options();
        options.set("warehouse", args[0]);
        try (Catalog catalog = CatalogFactory.createCatalog(CatalogContext.create(options))) {
            catalog.createDatabase("d", true);
            int index = 0;
            for (JsonNode json : new ObjectMapper().readTree(System.in)) {
                Identifier id = Identifier.create("d", "t" + index++);
                try {
                    catalog.createTable(id, schema(json), false);
                    ((FileStoreTable) catalog.getTable(id)).newReadBuilder().newRead();
                    System.out.println();
                } catch (Exception e) {
                    System.out.println(e.toString().replace('\n', ' '));
                }
            }
        }
        System.exit(0); // Paimon's thread pools would keep the JVM alive
    }

    private static Schema schema(JsonNode json) {
        Schema.Builder builder = Schema.newBuilder();
        for (JsonNode field : json.get("fields")) {
            builder.column(field.get("name").asText(), DataTypeJsonParser.parseDataType(field.get("type")));
        }
        json.get("options").fields().forEachRemaining(option -> builder.option(option.getKey(), option.getValue().asText()));
        return builder.build();
    }
}

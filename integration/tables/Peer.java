import java.lang.reflect.Field;
import java.util.*;
import java.util.stream.Collectors;
import org.apache.paimon.CoreOptions;
import org.apache.paimon.catalog.*;
import org.apache.paimon.options.*;
import org.apache.paimon.rest.RESTApi;
import org.apache.paimon.rest.requests.*;
import org.apache.paimon.schema.SchemaChange;
import org.apache.paimon.shade.jackson2.com.fasterxml.jackson.databind.JsonNode;
import org.apache.paimon.shade.jackson2.com.fasterxml.jackson.databind.ObjectMapper;
import org.apache.paimon.table.FileStoreTable;

/**
 * "types" prints the options that are not free text, as table/options/types.txt has them. "apply
 * WAREHOUSE" does a REST server's part with Paimon's own classes: for each {table, route, body} of
 * the array on standard input it prints a line, which is empty if that worked and else the reason.
 */
public final class Peer {
    public static void main(String[] args) throws Exception {
        if (args[0].equals("types")) {
            printTypes();
            return;
        }
        Options options = Options.fromMap(Map.of("warehouse", args[1], "cache-enabled", "false"));
        try (Catalog catalog = CatalogFactory.createCatalog(CatalogContext.create(options))) {
            for (JsonNode request : new ObjectMapper().readTree(System.in)) {
                try {
                    apply(catalog, Identifier.fromString(request.get("table").asText()), request.get("route").asText(), request.get("body").asText());
                    System.out.println();
                } catch (Exception e) {
                    System.out.println(e.toString().replace('\n', ' '));
                }
            }
        }
        System.exit(0); // Paimon's thread pools would keep the JVM alive
    }

    private static void apply(Catalog catalog, Identifier id, String route, String body) throws Exception {
        FileStoreTable table = (FileStoreTable) catalog.getTable(id);
        switch (route) {
            case "alter" -> {
                List<SchemaChange> changes = RESTApi.fromJson(body, AlterTableRequest.class).getChanges();
                catalog.alterTable(id, changes, false);
            }
            case "tags" -> {
                CreateTagRequest tag = RESTApi.fromJson(body, CreateTagRequest.class);
                String retained = tag.timeRetained();
                table.createTag(tag.tagName(), tag.snapshotId(), retained == null ? null : org.apache.paimon.utils.TimeUtils.parseDuration(retained));
            }
            case "branches" -> {
                CreateBranchRequest branch = RESTApi.fromJson(body, CreateBranchRequest.class);
                table.createBranch(branch.branch(), branch.fromTag());
            }
            case "retention" -> {
                String found = String.valueOf(table.tagManager().getOrThrow(body).getTagTimeRetained());
                throw new IllegalStateException(found);
            }
            default -> throw new IllegalArgumentException(route);
        }
    }

    private static void printTypes() throws Exception {
        Field typeField = ConfigOption.class.getDeclaredField("clazz");
        typeField.setAccessible(true);
        Set<String> lines = new TreeSet<>();
        for (ConfigOption<?> option : CoreOptions.getOptions()) {
            Class<?> type = (Class<?>) typeField.get(option);
            if (type == String.class || type == Map.class) {
                continue;
            }
            String name = type.isEnum()
                    ? "Enum " + Arrays.stream(type.getEnumConstants()).map(Object::toString).collect(Collectors.joining(",")).toLowerCase()
                    : type.getSimpleName();
            lines.add(option.key() + " " + name);
            option.fallbackKeys().forEach(older -> lines.add(older.getKey() + " " + name));
        }
        lines.forEach(System.out::println);
    }
}

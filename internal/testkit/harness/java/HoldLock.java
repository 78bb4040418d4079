import java.util.Map;
import org.apache.paimon.catalog.*;
import org.apache.paimon.operation.Lock;
import org.apache.paimon.options.Options;
import org.apache.paimon.shade.jackson2.com.fasterxml.jackson.core.type.TypeReference;
import org.apache.paimon.shade.jackson2.com.fasterxml.jackson.databind.ObjectMapper;
import org.apache.paimon.table.CatalogEnvironment;
import org.apache.paimon.table.FileStoreTable;

/**
 * Takes the lock that a commit to a table takes. The arguments are the catalog's options, as JSON,
 * and the table. For each line on standard input it prints "held", and keeps the lock until the next
 * line; or else it prints "busy", after lock-acquire-timeout.
 */
public final class HoldLock {
    public static void main(String[] args) throws Exception {
        Map<String, String> options = new ObjectMapper().readValue(args[0], new TypeReference<>() {});
        Catalog catalog = CatalogFactory.createCatalog(CatalogContext.create(Options.fromMap(options)));
        CatalogEnvironment table = ((FileStoreTable) catalog.getTable(Identifier.fromString(args[1]))).catalogEnvironment();
        Lock lock = Lock.fromCatalog(table.lockFactory().createLock(table.lockContext()), table.identifier());
        while (System.in.read() != -1) {
            try {
                lock.runWithLock(() -> {
                    System.out.println("held");
                    return System.in.read();
                });
            } catch (RuntimeException e) {
                System.out.println(e.getMessage().startsWith("Acquire lock failed") ? "busy" : e);
            }
        }
        System.exit(0);
    }
}

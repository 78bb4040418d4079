import java.io.File;
import java.io.OutputStream;
import java.nio.file.Files;
import java.util.Map;
import java.util.Properties;
import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.hive.metastore.HiveMetaStore;
import org.apache.hadoop.hive.metastore.conf.MetastoreConf;
import org.apache.hadoop.hive.metastore.security.HadoopThriftAuthBridge;
import org.apache.hadoop.minikdc.MiniKdc;
import org.apache.hadoop.security.UserGroupInformation;

/**
 * Runs Hive's metastore on loopback, until it is killed. The arguments are a directory, a port, "plain"
 * or a value of hadoop.rpc.protection for Kerberos, and the URL of a PostgreSQL database that has Hive's
 * tables. It writes the clients' hive-site.xml in the directory.
 */
public class Metastore {
    public static void main(String[] args) {
        try {
            org.apache.log4j.Logger.getRootLogger().setLevel(org.apache.log4j.Level.WARN);
            run(new File(args[0]), Integer.parseInt(args[1]), args[2], args[3]);
        } catch (Throwable failure) {
            failure.printStackTrace();
            Runtime.getRuntime().halt(1);
        }
    }

    private static void run(File dir, int port, String security, String database) throws Throwable {
        Configuration site = new Configuration(false);
        site.set("hive.metastore.uris", "thrift://localhost:" + port);
        site.set("hive.metastore.warehouse.dir", "file:" + new File(dir, "warehouse"));
        if (!security.equals("plain")) {
            startKdc(dir, site);
            site.set("hadoop.rpc.protection", security);
        }
        try (OutputStream out = Files.newOutputStream(new File(dir, "hive-site.xml").toPath())) {
            site.writeXml(out);
        }

        Configuration conf = MetastoreConf.newMetastoreConf();
        for (Map.Entry<String, String> entry : site) {
            conf.set(entry.getKey(), entry.getValue());
        }
        conf.unset("hive.metastore.uris");
        conf.set("metastore.thrift.bind.host", "127.0.0.1");
        conf.set("javax.jdo.option.ConnectionURL", database);
        conf.set("javax.jdo.option.ConnectionDriverName", "org.postgresql.Driver");
        conf.set("metastore.schema.verification", "false");
        conf.set("metastore.server.min.threads", "2");
        // The defaults of these are classes of HiveServer2.
        conf.set("metastore.expression.proxy", "org.apache.hadoop.hive.metastore.DefaultPartitionExpressionProxy");
        conf.set("metastore.task.threads.always", "org.apache.hadoop.hive.metastore.events.EventCleanerTask");
        conf.set("metastore.kerberos.keytab.file", new File(dir, "hive.keytab").getPath());
        UserGroupInformation.setConfiguration(conf);
        HiveMetaStore.startMetaStore(port, HadoopThriftAuthBridge.getBridge(), conf);
    }

    /** Leaves krb5.conf, and the keytabs of the metastore and of the user alice, in dir. */
    private static void startKdc(File dir, Configuration site) throws Exception {
        Properties properties = MiniKdc.createConf();
        properties.setProperty(MiniKdc.KDC_BIND_ADDRESS, "localhost");
        MiniKdc kdc = new MiniKdc(properties, dir);
        kdc.start();
        Files.copy(kdc.getKrb5conf().toPath(), new File(dir, "krb5.conf").toPath());
        kdc.createPrincipal(new File(dir, "hive.keytab"), "hive/localhost");
        kdc.createPrincipal(new File(dir, "alice.keytab"), "alice");
        site.set("hadoop.security.authentication", "kerberos");
        site.set("hive.metastore.sasl.enabled", "true");
        site.set("hive.metastore.kerberos.principal", "hive/localhost@" + kdc.getRealm());
    }
}

import java.io.BufferedReader;
import java.io.File;
import java.io.InputStreamReader;
import java.io.OutputStream;
import java.nio.file.Files;
import java.util.Arrays;
import java.util.Map;
import java.util.Properties;
import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.fs.Path;
import org.apache.hadoop.fs.permission.AclEntry;
import org.apache.hadoop.fs.permission.FsPermission;
import org.apache.hadoop.hdfs.DistributedFileSystem;
import org.apache.hadoop.hdfs.MiniDFSCluster;
import org.apache.hadoop.hdfs.MiniDFSNNTopology;
import org.apache.hadoop.minikdc.MiniKdc;
import org.apache.hadoop.security.UserGroupInformation;
import org.apache.kerby.kerberos.kerb.client.KrbClient;
import org.apache.kerby.kerberos.kerb.type.ticket.TgtTicket;
import org.apache.log4j.Level;
import org.apache.log4j.Logger;

/**
 * Runs the nameservice "lake" on loopback: two NameNodes and a DataNode. The arguments are a
 * directory, "simple" or "kerberos", and settings as KEY=VALUE. It writes the clients' hdfs-site.xml
 * there, prints "ok", answers each command on standard input with "ok", and ends when that closes.
 */
public class MiniCluster {
    public static void main(String[] args) {
        try {
            Logger.getRootLogger().setLevel(Level.WARN);
            run(new File(args[0]), args[1].equals("kerberos"), Arrays.copyOfRange(args, 2, args.length));
        } catch (Throwable failure) {
            failure.printStackTrace();
            Runtime.getRuntime().halt(1);
        }
        Runtime.getRuntime().halt(0);
    }

    private static void run(File dir, boolean kerberos, String[] settings) throws Exception {
        Configuration site = new Configuration(false);
        site.set("dfs.replication", "1");
        site.set("dfs.blocksize", "8m"); // so that tests cross block boundaries
        for (String setting : settings) {
            String[] keyAndValue = setting.split("=", 2);
            site.set(keyAndValue[0], keyAndValue[1]);
        }
        if (kerberos) {
            startKdc(dir, site);
        }
        Configuration conf = new Configuration();
        for (Map.Entry<String, String> entry : site) {
            conf.set(entry.getKey(), entry.getValue());
        }
        UserGroupInformation.setConfiguration(conf);

        MiniDFSNNTopology.NSConf lake = new MiniDFSNNTopology.NSConf("lake")
                .addNN(new MiniDFSNNTopology.NNConf("nn0"))
                .addNN(new MiniDFSNNTopology.NNConf("nn1"));
        MiniDFSCluster cluster = new MiniDFSCluster.Builder(conf, new File(dir, "data"))
                .nnTopology(new MiniDFSNNTopology().addNameservice(lake))
                .numDataNodes(1)
                .build();
        int active = 1; // clients meet the standby first
        cluster.transitionToActive(active);
        cluster.waitActive();
        cluster.getFileSystem(active).setPermission(new Path("/"), new FsPermission((short) 0777));

        site.set("fs.defaultFS", "hdfs://lake");
        site.set("dfs.nameservices", "lake");
        site.set("dfs.ha.namenodes.lake", "nn0,nn1");
        site.set("dfs.client.failover.proxy.provider.lake",
                "org.apache.hadoop.hdfs.server.namenode.ha.ConfiguredFailoverProxyProvider");
        for (int i = 0; i < 2; i++) {
            site.set("dfs.namenode.rpc-address.lake.nn" + i, "localhost:" + cluster.getNameNodePort(i));
            site.set("dfs.namenode.http-address.lake.nn" + i,
                    "localhost:" + cluster.getNameNode(i).getHttpAddress().getPort());
        }
        try (OutputStream out = Files.newOutputStream(new File(dir, "hdfs-site.xml").toPath())) {
            site.writeXml(out);
        }

        System.out.println("ok");
        BufferedReader commands = new BufferedReader(new InputStreamReader(System.in));
        for (String line; (line = commands.readLine()) != null; System.out.println("ok")) {
            String[] words = line.split(" ");
            DistributedFileSystem files = cluster.getFileSystem(active);
            switch (words[0]) {
                case "failover" -> {
                    cluster.transitionToStandby(active);
                    active = 1 - active;
                    cluster.transitionToActive(active);
                }
                case "erasure-code" -> files.setErasureCodingPolicy(openDirectory(files, words[1]), words[2]);
                case "encrypt" -> files.createEncryptionZone(openDirectory(files, words[1]), words[2]);
                case "acl" -> files.modifyAclEntries(openDirectory(files, words[1]), AclEntry.parseAclSpec(words[2], true));
                default -> throw new IllegalArgumentException(line);
            }
        }
    }

    /** Makes a directory that anyone may write. */
    private static Path openDirectory(DistributedFileSystem files, String name) throws Exception {
        Path dir = new Path(name);
        files.mkdirs(dir);
        files.setPermission(dir, new FsPermission((short) 0777));
        return dir;
    }

    /** Leaves krb5.conf, and the user alice's alice.keytab and alice.ccache, in dir. */
    private static void startKdc(File dir, Configuration site) throws Exception {
        Properties properties = MiniKdc.createConf();
        properties.setProperty(MiniKdc.KDC_BIND_ADDRESS, "localhost");
        MiniKdc kdc = new MiniKdc(properties, dir);
        kdc.start();
        Files.copy(kdc.getKrb5conf().toPath(), new File(dir, "krb5.conf").toPath());
        File services = new File(dir, "services.keytab");
        File alice = new File(dir, "alice.keytab");
        kdc.createPrincipal(services, "hdfs/localhost", "HTTP/localhost");
        kdc.createPrincipal(alice, "alice");
        String realm = "@" + kdc.getRealm();

        KrbClient client = new KrbClient(kdc.getKrb5conf().getParentFile());
        client.setKdcHost("localhost");
        client.setKdcTcpPort(kdc.getPort());
        client.setAllowUdp(false);
        client.init();
        TgtTicket ticket = client.requestTgt("alice" + realm, alice);
        client.storeTicket(ticket, new File(dir, "alice.ccache"));

        site.set("hadoop.security.authentication", "kerberos");
        for (String role : new String[] {"namenode", "datanode"}) {
            site.set("dfs." + role + ".kerberos.principal", "hdfs/localhost" + realm);
            site.set("dfs." + role + ".keytab.file", services.getPath());
        }
        site.set("dfs.web.authentication.kerberos.principal", "HTTP/localhost" + realm);
        site.set("dfs.web.authentication.kerberos.keytab", services.getPath());
        site.set("hadoop.http.authentication.type", "kerberos");
        site.set("hadoop.http.authentication.kerberos.principal", "HTTP/localhost" + realm);
        site.set("hadoop.http.authentication.kerberos.keytab", services.getPath());
        site.set("dfs.block.access.token.enable", "true");
        site.set("dfs.data.transfer.protection", "authentication");
        site.set("ignore.secure.ports.for.testing", "true"); // a secure DataNode without root or HTTPS
    }
}

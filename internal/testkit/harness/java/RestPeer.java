import java.io.BufferedReader;
import java.io.InputStreamReader;
import java.nio.charset.StandardCharsets;
import java.time.Instant;
import java.time.ZoneOffset;
import java.time.ZonedDateTime;
import java.time.format.DateTimeFormatter;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import org.apache.paimon.data.GenericRow;
import org.apache.paimon.predicate.Predicate;
import org.apache.paimon.rest.RESTUtil;
import org.apache.paimon.rest.auth.DLFAuthProvider;
import org.apache.paimon.rest.auth.DLFDefaultSigner;
import org.apache.paimon.rest.auth.DLFOpenApiSigner;
import org.apache.paimon.rest.auth.DLFRequestSigner;
import org.apache.paimon.rest.auth.DLFToken;
import org.apache.paimon.rest.auth.RESTAuthParameter;
import org.apache.paimon.shade.jackson2.com.fasterxml.jackson.databind.JsonNode;
import org.apache.paimon.shade.jackson2.com.fasterxml.jackson.databind.ObjectMapper;
import org.apache.paimon.types.DataTypeJsonParser;
import org.apache.paimon.types.RowType;
import org.apache.paimon.utils.InternalRowPartitionComputer;
import org.apache.paimon.utils.JsonSerdeUtil;

/**
 * Does a REST server's part with Paimon's own classes. It answers each line of JSON on standard
 * input with one line: for "select", the partitions that pass a predicate; for "sign", the headers
 * that Java would have sent with a request.
 */
public class RestPeer {
    private static final ObjectMapper JSON = new ObjectMapper();

    public static void main(String[] args) throws Exception {
        BufferedReader in = new BufferedReader(new InputStreamReader(System.in, StandardCharsets.UTF_8));
        for (String line = in.readLine(); line != null; line = in.readLine()) {
            JsonNode question = JSON.readTree(line);
            System.out.println(JSON.writeValueAsString(args[0].equals("sign") ? sign(question) : select(question)));
        }
    }

    private static List<Integer> select(JsonNode question) {
        Predicate predicate = JsonSerdeUtil.fromJson(question.get("filter").asText(), Predicate.class);
        RowType keys = (RowType) DataTypeJsonParser.parseDataType(question.get("keys"));
        List<Integer> passed = new ArrayList<>();
        for (int i = 0; i < question.get("specs").size(); i++) {
            GenericRow row =
                    InternalRowPartitionComputer.convertSpecToInternalRow(
                            strings(question.get("specs").get(i)), keys, "__DEFAULT_PARTITION__");
            if (predicate.test(row)) {
                passed.add(i);
            }
        }
        return passed;
    }

    /** Takes the time and the nonce from the request, and works out all else. */
    private static Map<String, String> sign(JsonNode question) throws Exception {
        Map<String, String> options = strings(question.get("options"));
        Map<String, String> sent = strings(question.get("headers"));
        boolean openApi = options.get("dlf.signing-algorithm").equals("openapi");
        DLFRequestSigner signer = openApi ? new DLFOpenApiSigner() : new DLFDefaultSigner(options.get("dlf.region"));
        Instant now =
                openApi
                        ? ZonedDateTime.parse(sent.get("date"), DateTimeFormatter.RFC_1123_DATE_TIME).toInstant()
                        : Instant.from(DLFAuthProvider.AUTH_DATE_TIME_FORMATTER.withZone(ZoneOffset.UTC).parse(sent.get("x-dlf-date")));
        DLFToken token =
                new DLFToken(options.get("dlf.access-key-id"), options.get("dlf.access-key-secret"), options.get("dlf.security-token"), null);

        StringBuilder path = new StringBuilder();
        question.get("path").forEach(segment -> path.append('/').append(RESTUtil.encodeString(segment.asText())));
        String body = question.get("body").asText();
        Map<String, String> headers = signer.signHeaders(body, now, token.getSecurityToken(), sent.get("host"));
        headers.replace("x-acs-signature-nonce", sent.get("x-acs-signature-nonce"));
        RESTAuthParameter request =
                new RESTAuthParameter(path.toString(), strings(question.get("query")), question.get("method").asText(), body);
        headers.put("Authorization", signer.authorization(request, token, sent.get("host"), headers));
        return headers;
    }

    private static Map<String, String> strings(JsonNode object) {
        Map<String, String> map = new HashMap<>();
        object.fields().forEachRemaining(member -> map.put(member.getKey(), member.getValue().asText()));
        return map;
    }
}

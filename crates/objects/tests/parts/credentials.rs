use proptest::prelude::*;
use serde_json::json;

use objects::credentials::*;

// What these tests pin is part of the snapshot format.

#[test]
fn only_the_credential_in_a_text_is_hidden() {
    for form in [
        "postgres://app:%@db:5432/shop?sslmode=require",
        "redis://:%@cache",
        "https://%@sentry.example/1",
        "app:%@tcp(db:3306)/shop",
        "/health?full=1&token=%&v=2",
        "https://blob.example/a?sv=1&sig=%",
        "--password=%",
        "serve --no-auth --token % -v",
        "serve --db-password % --port 80",
        "serve -Dspring.datasource.password='%' -v",
        "Server=db;Password=%;Pooling=true",
        "level = info\ndb.password = %\nport = 80",
        "db:\n  password: %\n  host: db",
        "key: a\nprivateKey: |\n  %\nhost: db",
        "- name: API_TOKEN\n  value: %\n- name: MODE\n  value: fast",
        r#"{"user": "app", "password": "%", "port": 1}"#,
        r#"cannot patch "{\"name\":\"DB_PASSWORD\",\"value\":\"%\"}""#,
        r#"["--token","%","-v"]"#,
        "<password>%</password>",
        "maxmemory 1gb\nrequirepass %\n",
        "curl -H 'Authorization: %' localhost",
        "proxy_set_header X \"Bearer %\";",
        "curl -s -u admin:% localhost",
        "redis-cli -h localhost -a % ping",
        "mysqladmin ping -uroot -p%",
        "-----BEGIN EC PRIVATE KEY-----\n%\n-----END EC PRIVATE KEY-----",
        "https://hooks.slack.com/services/%",
        "postgres://me@corp:%@srv/shop",
        "amqp://app:%@one,amqp://app:%@two",
        "jdbc:oracle:thin:scott/%@db:1521/shop",
        "[OUTPUT]\n    Name es\n    HTTP_Passwd %\n    Splunk_Token %\n    Time_Key time\n",
        "requirepass % # rotated\n",
        "CREATE USER app WITH PASSWORD '%';",
        "create user app identified by '%';",
        r#"<property name="password" value="%"/><add key="Mode" value="fast"/>"#,
        "<name>db.password</name>\n<value>%</value>",
        "<password>\n  %\n</password>",
        "proxy_set_header Authorization \"%\";\nproxy_set_header X-Api-Key %;\nproxy_pass http://web;",
        "const password = '%'; define('DB_PASSWORD', '%');",
        "db:\n  password:\n    %\n  threads: 2",
        "passwords:\n- %\n- \"%\"\nmode: fast\napi_keys:\n  shop: %\n  file: keys.txt\nport: 80",
        "{\n  \"apiKeys\": [\n    \"%\",\n    \"%\"\n  ],\n  \"port\": 80\n}",
        "data:\n  %\nkind: Secret\n---\nkind: ConfigMap\ndata:\n  mode: fast",
        "- value: fast\n  name: MODE\n- value: %\n  name: DB_PASSWORD\n- value: slow\n- name: TOKEN",
        "port:80\ndb.password:%\n",
        "password = \"\"\"\n%\n\"\"\"\nport = 80",
        "machine a login b password %",
        "db:5432:*:app:%",
        "curl -H \"Authorization:%\" localhost",
        "mongosh -u root --eval 'a; b' -p % && mkdir -p out",
        "sqlcmd -U sa -P % -Q x",
        "sshpass -p % ssh db",
        "redis-cli -h cache \\\n  -a % ping",
    ] {
        assert_eq!(hide_in_text(&form.replace('%', "Zq7planted0marker")), form.replace('%', MASK));
    }
    for (form, password) in [
        ("sh -c 'serve --password=% -v'", "a,b&c;d)e"),
        ("serve --password % -v", "a,b&c;d)e"),
        ("postgres://app:%@db/shop", "9aB+/cd/e=="),
        ("password: %", "{noop}abc"),
        ("--password=%", "[x7!q"),
        ("postgres://app:%@db/shop", "it's"),
        ("postgres://app:%@db/shop", "a/b-c"),
        ("postgres://app:%@db/shop", "p@ss/word"),
        ("postgres://app:%@db/shop", "@p,s@s"),
        ("Server=db;Password=%;User Id=a", "p&w=(a), b"),
        ("Server=db; Password=%; User Id=a", "p&w(a)b,c"),
        ("a=b password=% c=d", "x,y"),
        ("run --password=% -v", "a\\ b"),
        ("db.password=%\nport=80", "a\\\n  b"),
        ("tokens: %\nport: 80", "[\"a\", \"b\"]"),
        ("routing_key: %", "0123456789abcdef0123456789abcdef"),
    ] {
        assert_eq!(hide_in_text(&form.replace('%', password)), form.replace('%', MASK));
    }
    assert_eq!(hide_in_text(&format!("using ghp_{} now", "a".repeat(36))), "using (secret) now");
    assert_eq!(hide_in_text(r#"{"password":"a\"b c","x":1}"#), r#"{"password":"(secret)","x":1}"#);
}

#[test]
fn ordinary_text_stays() {
    for text in [
        "registry.example/auth:v2@sha256:abc",
        "ssh://git@git.example/shop",
        "--password-file=/etc/db/password --tls-key=/etc/tls/tls.key --enable-auth --port 80",
        "--password=$(DB_PASSWORD)",
        "postgres://app:${PASSWORD}@db",
        "redis-cli -a \"$REDIS_PASSWORD\" ping",
        "auth: true\ntopologyKey: zone\nsecret:\n  name: a",
        "Basic authentication is off",
        "oci://registry.example:5000/shop@sha256:abc",
        "serve \\\n  --validating-webhook=:8443 \\\n  --token-refresh=30s \\\n  --webhook=disabled",
        r#"auth: {enabled: true} {"secret":{"secretName":"db"}}"#,
        "- at '/auth/password': got null, want string",
        "MountVolume.SetUp failed for volume \"api-token\" : secret \"api\" not found",
        "secret \"db\" not found; failed to fetch oauth token: unexpected status 401",
        "Secret \"db\" is invalid: data.password: Required value",
        "serve --enable-token-auth public",
        "http://registry:4873/@shop/web http://[::1]:80/a@b http://web:${PORT}/a@b ['http://web:80','a@b']",
        "proxy_set_header Authorization $http_authorization;",
        "const token = read(); if (token == 'a') {}",
        "secrets:\n- name: db\nimagePullSecrets:\n- registry\nauth:\n  scopes:\n  - email",
        "token expired\n  Secret shop/db\nthe login and password are wrong",
        "arn:aws:logs:*:123:log-group:auth",
        "routing_key: orders",
    ] {
        assert_eq!(hide_in_text(text), text);
    }
}

#[test]
fn an_object_keeps_its_settings_and_references() {
    let pod = |secret: &str| {
        let from = json!({"secretKeyRef": {"name": "db", "key": "password"}});
        let env = json!([{"name": "DB_PASSWORD", "value": secret}, {"name": "MODE", "value": "fast"}, {"name": "TOKEN", "valueFrom": from}]);
        let container = json!({"args": [format!("--password={secret}"), "--token", secret, "--port", "80"], "command": ["redis-cli", "-a", secret, "ping"], "env": env});
        let applied = json!({"kind": "Pod", "spec": {"containers": [container]}}).to_string();
        let annotations =
            json!({"example.com/secret-key": secret, "auth.example.com/team": "a", LAST_APPLIED: applied});
        json!({"kind": "Pod", "metadata": {"labels": {"token": "a"}, "annotations": annotations},
               "spec": {"containers": [container], "tolerations": [{"key": "auth", "value": "only"}]}})
    };
    let mut object = pod("two words");
    hide(&mut object);
    assert_eq!(object, pod(MASK));
}

#[test]
fn an_argument_is_hidden_whole_and_an_annotation_that_names_a_secret_stays() {
    let pod = |secret: &str| {
        let annotations =
            json!({"nginx.ingress.kubernetes.io/auth-secret": "users", "example.com/auth-secret": secret});
        let args = json!(["--password", secret, "--enable-token-auth", "serve"]);
        json!({"metadata": {"annotations": annotations}, "args": args})
    };
    let mut object = pod("hunter2 token=b");
    hide(&mut object);
    assert_eq!(object, pod(MASK));
}

#[test]
fn lines_that_are_commented_out_are_read_together() {
    for file in [
        "env:\n# - name: DB_PASSWORD\n#   value: %\n# - name: MODE\n#   value: fast\n",
        "env:\r\n- name: DB_PASSWORD\r\n  value: $(OTHER) # for now\r\n  # value: %\r\n",
        "a: b\n## kind: Secret\n## stringData:\n##   %\n",
        "a: b\n# password: |\n#   %\n#   %\nc: d\n",
    ] {
        assert_eq!(hide_in_file(&file.replace('%', "hunter2")), file.replace('%', MASK));
    }
}

#[test]
fn credentials_are_found_within_a_charts_values() {
    let values = |secret: &str| {
        json!({"image": {"tag": "v1", "pullPassword": secret},
               "extraObjects": [{"kind": "Secret", "data": {"a": secret}}, {"kind": "ConfigMap", "data": {"a": "b"}}],
               "template": {"stringData": {"a": secret}}})
    };
    let mut object = values("hunter2");
    hide(&mut object);
    assert_eq!(object, values(MASK));
}

#[test]
fn a_file_keeps_its_lines() {
    let file = "kind: ConfigMap # token=%\r\ndata:\r\n  mode: fast\r\n  password: %\r\n---\nkind: List\nitems:\n- {kind: Secret, data: {a: %}}\n";
    assert_eq!(hide_in_file(&file.replace('%', "hunter2")), file.replace('%', MASK));
    let hidden = hide_in_file("kind: Secret\nstringData:\n  a: |\n    hunter2\n    hunter3\ntype: x\n");
    assert!(!hidden.contains("hunter") && hidden.lines().nth(5) == Some("type: x"), "{hidden}");
    let shared = hide_in_file("kind: Pod\nx: &a hunter2\nenv: [{name: TOKEN, value: *a}]\n");
    assert!(!shared.contains("hunter"), "{shared}");
}

#[test]
fn no_form_of_a_known_value_survives() {
    let secret = json!({"kind": "Secret", "data": {"a": "aHVudGVyMg=="}, "stringData": {"b": "pa\"ss"}});
    let said = r#"cannot patch: aHVudGVyMg== hunter2 pa"ss pa\"ss pa\\\"ss cGEic3M="#;
    assert_eq!(Known::of([secret]).hide(said), format!("cannot patch:{}", " (secret)".repeat(6)));
}

#[test]
fn a_known_value_is_hidden_in_part_but_not_within_a_name() {
    let data = json!({"user": "shop", "url": "postgres://app:hunter2@db"});
    let known = Known::of([json!({"kind": "Secret", "metadata": {"name": "shop-db"}, "stringData": data})]);
    assert_eq!(known.hide("shop-db refuses shop with hunter2"), "shop-db refuses (secret) with (secret)");
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: proptest::test_runner::RngSeed::Fixed(1), ..ProptestConfig::default() })]

    #[test]
    fn no_text_panics(text in r#"(tokens?|name|value|--|- |"""|[=: "'\\|\n#,;é<>@\[\u{a0}]|: |://){0,14}"#) {
        hide(&mut json!({"args": text.split(' ').collect::<Vec<_>>(), "note": text}));
        prop_assert_eq!(hide_in_file(&text).lines().count(), text.lines().count());
    }
}

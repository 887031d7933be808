use secrecy::ExposeSecret;
use serde_json::{Value, json};

use super::*;

const CLOUDS_YAML: &str = include_str!("../../../../tests/fixtures/clouds.yaml");
const OPENRC: &str = include_str!("../../../../tests/fixtures/openrc.sh");
const PROVIDER_JSON: &str = include_str!("../../../../tests/fixtures/provider-credentials.json");
const USER: &str = "auth_url: 'https://k/v3', username: u, password: hunter2";

fn parse(file: &str) -> Credentials {
    Credentials::parse(&file.as_bytes().into(), None, None).unwrap()
}

#[track_caller]
fn assert_refused(file: &str, expected: &str) {
    let error = Credentials::parse(&file.as_bytes().into(), None, None).expect_err(file);
    assert!(error.contains(expected), "{error}");
    assert!(!error.contains("hunter2"), "{error}");
}

fn cloud(auth: &str, rest: &str) -> String {
    format!("clouds:\n  lab: {{auth: {{{auth}}}, {rest}}}")
}

fn login(auth: &str, rest: &str) -> Value {
    login_body(&parse(&cloud(auth, rest)))["auth"].take()
}

fn login_body(credentials: &Credentials) -> Value {
    credentials.identity.login_body(credentials.scope.as_ref())
}

fn script(lines: &str) -> String {
    format!("export OS_AUTH_URL=https://k/v3 OS_USERNAME=u\n{lines}")
}

fn filled_in_openrc() -> String {
    OPENRC.replace("$OS_PASSWORD_INPUT", "'hunter2'")
}

#[test]
fn every_format_gives_the_same_login_however_it_was_saved() {
    let expected = json!({"auth": {
        "identity": {
            "methods": ["password"],
            "password": {"user": {"name": "demo", "domain": {"name": "Default"}, "password": "hunter2"}},
        },
        "scope": {"project": {"id": "0123456789abcdef0123456789abcdef"}},
    }});
    for clean in [CLOUDS_YAML, &filled_in_openrc(), PROVIDER_JSON] {
        let windows = format!("\u{feff}{}", clean.replace('\n', " \t\r\n"));
        let utf16 = windows.encode_utf16().flat_map(u16::to_le_bytes).collect();
        for file in [Vec::from(clean), windows.into_bytes(), utf16] {
            let credentials = Credentials::parse(&file[..].into(), None, None).unwrap();
            assert_eq!(login_body(&credentials), expected);
            assert_eq!(credentials.auth_url.as_str(), "https://keystone.example.com:5000/");
            assert_eq!(credentials.region.as_deref(), Some("RegionOne"));
            assert!(credentials.verify && credentials.interface == "public");
            assert!(!format!("{credentials:?}").contains("hunter2"));
        }
    }
}

#[test]
fn passwords_stay_as_typed() {
    let long = "123456789012345678901234";
    for password in ["0123", "1.10", "1e3", "1e999", ".NaN", "0x1F", "yEs", "1_000", "2024-01-01", long] {
        for file in [
            CLOUDS_YAML.replace("\"hunter2\"", &format!("{password} # mine")),
            format!("é: &p {password}\nauth: {{{USER}, password: *p}}"),
            format!("é: &a\n  password: {password}\nb: &b {{{USER}}}\nauth: {{<<: [*a, *b]}}"),
        ] {
            assert_eq!(parse(&file).secret().expose_secret(), password, "{file}");
        }
    }
    let json = PROVIDER_JSON.replace("hunter2", r"a\/\ud83d\ude00 ").replace("  ", "\t");
    assert_eq!(parse(&json).secret().expose_secret(), "a/😀 ");
}

#[test]
fn a_cloud_is_chosen_by_name_and_may_inherit_from_another() {
    let file =
        format!("clouds:\n  a: &a {{auth: {{{USER}}}, region_name: A}}\n  b: {{<<: *a, region_name: B}}");
    let choose = |name| Credentials::parse(&file.as_bytes().into(), Some(name), None);
    assert_eq!(choose("b").unwrap().region.as_deref(), Some("B"));
    assert!(choose("c").unwrap_err().ends_with("one of: a, b"));
    assert_refused(&file, "set spec.cloud to one of: a, b");
}

#[test]
fn keys_have_the_aliases_and_precedence_of_the_official_client() {
    let auth =
        login(&format!("{USER}, tenant-name: old, domain-name: D"), "username: other, project-name: new");
    assert_eq!(auth["scope"]["project"], json!({"name": "new", "domain": {"name": "D"}}));
    let user = json!({"name": "u", "domain": {"name": "D"}, "password": "hunter2"});
    assert_eq!(auth["identity"]["password"]["user"], user);

    for (rest, domain) in [("", "default"), ("default_domain: d1", "d1"), ("project_domain_id: d2", "d2")] {
        let auth = login(&format!("{USER}, project_name: p"), rest);
        assert_eq!(auth["scope"]["project"]["domain"], json!({"id": domain}));
    }
    assert_eq!(login("", USER).get("scope"), None);
}

#[test]
fn a_project_wins_over_the_system_and_that_over_a_domain() {
    let scope = |rest| login(USER, rest)["scope"].take();
    assert_eq!(scope("domain_name: D"), json!({"domain": {"name": "D"}}));
    assert_eq!(scope("domain_id: d, system_scope: all"), json!({"system": {"all": true}}));
    assert_eq!(scope("domain_id: d, system_scope: all, project_id: p"), json!({"project": {"id": "p"}}));
}

#[test]
fn secure_yaml_wins_over_clouds_yaml_and_that_over_its_profile() {
    let main = cloud("username: u, password: old", "profile: acme, interface: internal");
    let public = "public-clouds: {acme: {auth: {auth_url: 'https://{region_name}.k', username: other}, regions: [a], interface: admin}}";
    let with = |secure: &'static str| {
        let beside = |name: &str| {
            [("secure.yml", secure), ("clouds-public.yaml", public)].into_iter().find(|it| it.0 == name)
        };
        Credentials::parse(
            &Files::new(main.as_bytes(), |name| beside(name).map(|it| it.1.as_bytes())),
            None,
            None,
        )
    };
    let credentials =
        with("clouds: {lab: {auth: {password: 0123}}, another: {auth: {password: x}}}").unwrap();
    assert_eq!((credentials.auth_url.as_str(), &*credentials.interface), ("https://a.k/", "internal"));
    let user = json!({"name": "u", "domain": {"id": "default"}, "password": "0123"});
    assert_eq!(login_body(&credentials)["auth"]["identity"]["password"]["user"], user);
    assert_eq!(with("# empty").unwrap().secret().expose_secret(), "old");
    for slip in ["lab: {auth: {password: hunter2}}", "clouds: {lab: *hunter2}"] {
        let error = with(slip).unwrap_err();
        assert!(error.starts_with("secure.yml beside it: ") && !error.contains("hunter2"), "{error}");
    }
}

#[test]
fn application_credentials_are_inferred_and_never_scoped() {
    let auth = "auth_url: 'https://k', application_credential_secret: s, project_name: p";
    let by_id = login(&format!("{auth}, application_credential_id: 007"), "");
    let identity = json!({"methods": ["application_credential"], "application_credential": {"id": "007", "secret": "s"}});
    assert_eq!(by_id, json!({"identity": identity}));

    let by_name = format!("{auth}, application_credential_name: ci, user_id: u1, password: unused");
    let by_name = login(&by_name, "auth_type: v3applicationcredential");
    let credential = json!({"name": "ci", "user": {"id": "u1"}, "secret": "s"});
    assert_eq!(by_name["identity"]["application_credential"], credential);
    assert_eq!(login("auth_url: 'https://k', token: t", "")["identity"]["token"], json!({"id": "t"}));
}

#[test]
fn the_chosen_region_brings_its_own_values() {
    let auth = "auth_url: 'https://{region_name}.k/v3', username: u, password: p";
    let file = cloud(auth, "regions: [a, {name: b, values: {endpoint_type: internalURL}}]");
    for (region, host, interface) in
        [(None, "a.k", "public"), (Some("b"), "b.k", "internal"), (Some("c"), "c.k", "public")]
    {
        let credentials = Credentials::parse(&file.as_bytes().into(), None, region).unwrap();
        assert_eq!(
            (credentials.auth_url.host_str(), credentials.interface.as_str()),
            (Some(host), interface)
        );
    }
}

#[test]
fn endpoints_are_overridden_by_service_type() {
    let rest = "project_id: p1, volumev3_endpoint_override: 'https://c/v3/%(project_id)s', \
                endpoint_overrides: {compute: 'https://n/'}";
    let overrides = parse(&cloud(USER, rest)).endpoint_overrides;
    let overrides: Vec<_> = overrides.iter().map(|(service, url)| (service.as_str(), url.as_str())).collect();
    assert_eq!(overrides, [("block-storage", "https://c/v3/p1"), ("compute", "https://n/")]);
}

#[test]
fn certificates_are_inline_or_paths() {
    let rest = r#"cacert: /etc/ca.pem, cert: c.pem, key: "-----BEGIN KEY-----\nhunter2""#;
    let credentials = parse(&cloud(USER, rest));
    assert!(matches!(&credentials.ca, Some(Pem::Path(path)) if path == "/etc/ca.pem"));
    assert!(matches!(&credentials.client_cert, Some(Pem::Path(_))));
    assert!(
        matches!(&credentials.client_key, Some(Pem::Inline(pem)) if pem.expose_secret().ends_with("2\n"))
    );
    assert!(!format!("{credentials:?}").contains("hunter2"));
    assert!(!parse(&cloud(USER, "verify: no")).verify);
    assert!(!parse(&cloud(USER, "verify: true, insecure: 'True'")).verify);

    let beside_the_script = script("OS_PASSWORD=p\nOS_CACERT=\"$(dirname \"${BASH_SOURCE[0]}\")/ca.pem\"");
    assert!(matches!(parse(&beside_the_script).ca, Some(Pem::Path(path)) if path == "/ca.pem"));
}

#[test]
fn scripts_give_the_password_that_a_shell_would() {
    for (lines, password) in [
        (r#"export OS_PASSWORD='a$b"c'\''d' # note"#, r#"a$b"c'd"#),
        (r#"OS_PASSWORD="a\$b\"c\d\\"e\ f#g$"#, r#"a$b"c\d\e f#g$"#),
        (r"declare -x OS_PASSWORD=$'a\'b'", "a'b"),
        ("A=1; B=${A}2\nexport \\\n  OS_PASSWORD=\"$B$A\"", "121"),
        (r#"E=; OS_PASSWORD=${OS_PASSWORD:-"a b"}${E:-c}${E-d}"${U:-'e'}""#, "a bc'e'"),
        (": ${OS_PASSWORD:=a}; export OS_PASSWORD", "a"),
        ("OS_PASSWORD=a\nif [ -z \"$OS_PASSWORD\" ]\nthen\n read -s OS_PASSWORD\nfi", "a"),
        (
            "if [ x = y ]; then OS_PASSWORD=a; elif [[ ! -n $U ]]; then OS_PASSWORD=b; else OS_PASSWORD=c; fi",
            "b",
        ),
        ("[ \"x$U\" = x ] &&\n OS_PASSWORD=a", "a"),
        ("[ -n \"$U\" ] && OS_PASSWORD=a || OS_PASSWORD=b", "b"),
        ("for k in $(set | awk '{FS=\"=\"} /^OS_/ {print $1}'); do unset $k; done\nOS_PASSWORD=a", "a"),
        (
            "OS_PASSWORD=a\nexport PS1='[\\u(x)]$ ' OS_UNUSED=`date`\nhi() { echo hi >&2; }\nOS_PASSWORD=b",
            "b",
        ),
    ] {
        assert_eq!(parse(&script(lines)).secret().expose_secret(), password, "{lines}");
    }
}

#[test]
fn what_only_a_shell_could_know_is_refused_with_the_remedy() {
    assert_refused(OPENRC, "line 15 sets OS_PASSWORD from a prompt");
    for (lines, expected) in [
        ("export OS_PASSWORD=$(pass show hunter2)", "from a command"),
        ("export OS_PASSWORD=\"`cat hunter2`\"", "from a command"),
        ("export OS_PASSWORD=\"pa$hunter2\"", "does not set"),
        ("export OS_PASSWORD=pa&hunter2", "unquoted"),
        ("export OS_PASSWORD=pa hunter2", "unquoted"),
        ("export OS_PASSWORD = hunter2", "space before ="),
        ("if [ -f x ]; then OS_PASSWORD=hunter2; fi", "under a condition"),
        ("OS_PASSWORD=a\ncase $1 in\n prod) OS_PASSWORD=hunter2;;\nesac", "under a condition"),
        ("OS_PASSWORD=a\nfunction prod { OS_PASSWORD=hunter2; }", "under a condition"),
        ("OS_PASSWORD=a\nprod(){\n OS_PASSWORD=hunter2\n}", "under a condition"),
        ("A=$U; OS_PASSWORD=${A-hunter2}", "does not set"),
        ("A=hunter2$U; OS_PASSWORD=${A:-a}", "does not set"),
        ("OS_PASSWORD=hunter2; unset OS_PASSWORD", "no password"),
        ("export OS_PASSWORD='hunter2\n", "line 2 opens a quote"),
    ] {
        assert_refused(&script(lines), expected);
    }
}

#[test]
fn unusable_files_are_refused_without_being_quoted() {
    let with_url = |url: &str| cloud(&format!("auth_url: '{url}', username: u, password: p"), "");
    for (file, expected) in [
        ("# nothing\n".to_owned(), "is empty"),
        ("hunter2".to_owned(), "not a clouds.yaml"),
        ("clouds: {hunter2}".to_owned(), "no cloud under"),
        (CLOUDS_YAML.replace("password: \"hunter2\"", ""), "no password"),
        (CLOUDS_YAML.replace("\"hunter2\"", "*hunter2"), "line 7, column 17"),
        (CLOUDS_YAML.replace("\"hunter2\"", "!hunter2"), "in quotes"),
        (CLOUDS_YAML.replace("\"hunter2\"", "{hunter2}"), "in quotes"),
        (cloud("username: u, password: p", "profile: vexxhost"), "vendor profile"),
        (cloud(USER, "auth_type: v3oidcpassword"), "single sign-on"),
        (cloud(USER, "auth_type: hunter2"), "use v3applicationcredential"),
        (cloud(USER, "system_scope: hunter2"), "set it to all"),
        (cloud(USER, "trust_id: hunter2"), "no trusts"),
        (cloud(USER, "auth_type: v3oidcaccesstoken, access_token: hunter2"), "no identity_provider"),
        (
            cloud(USER, "auth_type: v3oidcclientcredentials, client_id: a, client_secret: hunter2"),
            "no discovery_endpoint",
        ),
        (cloud(USER, "interface: hunter2"), "public, internal or admin"),
        (cloud(USER, &format!("key: {}", "hunter2".repeat(40))), "nor PEM"),
        (with_url("https://u:hunter2@k/v3"), "user name or password"),
        (with_url("file:///hunter2"), "not an http(s) URL"),
        (with_url("https://k/v2.0/"), "Keystone v2"),
    ] {
        assert_refused(&file, expected);
    }
}

#[test]
fn oversized_files_are_refused() {
    assert_refused(&"#".repeat(text::LARGEST_CREDENTIALS + 1), "larger than 256 KiB");
    assert_refused(&script(&format!("A=x\n{}", "A=$A$A\n".repeat(100))), "too large");
    assert_refused(&script(&format!("A={}", "\"${A:-$(".repeat(20_000))), "too deeply");
}

#[test]
fn no_damage_to_a_file_panics_or_shows_the_password() {
    for clean in [CLOUDS_YAML, &filled_in_openrc(), PROVIDER_JSON] {
        for (before, after) in (0..clean.len()).map(|at| clean.split_at(at)) {
            let inserted =
                ["\"", "'", "\n", "${", "é", "[", " "].map(|slip| format!("{before}{slip}{after}"));
            for file in inserted.into_iter().chain([before.to_owned(), format!("{before}{}", &after[1..])]) {
                if let Err(error) = Credentials::parse(&file.as_bytes().into(), None, None) {
                    assert!(!error.contains("hunter2"), "{error}");
                }
            }
        }
    }
}

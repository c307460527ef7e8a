//! What is removed and what survives. Keys are put together here, so that none is stored.

use relay_redact::{Error, KnownValues, Redactor};

/// `length` characters that look generated.
fn noise(length: usize) -> String {
    "q7Zk2Xw9Rb4Tn6Vm".chars().cycle().take(length).collect()
}

fn redact(text: &str) -> String {
    Redactor::default().redact(text).text
}

/// Checks that exactly the `@@` in each template is removed when `secret` stands there.
#[track_caller]
fn assert_removed(rule: &str, secret: &str, templates: &[&str]) {
    for template in templates {
        let expected = template.replacen("@@", &format!("[REDACTED:{rule}]"), 1);
        assert_eq!(redact(&template.replacen("@@", secret, 1)), expected);
        assert_eq!(redact(&expected), expected, "a second pass changes nothing");
    }
}

#[test]
fn provider_keys_are_found_whatever_surrounds_them() {
    let places = ["@@", "Use @@.", "(@@), then", "**@@**", "`@@`", "é@@é", r"a\n@@", "\x1b[1m@@"];
    for (rule, prefix) in [
        ("openai_key", "sk-proj-"),
        ("anthropic_key", "sk-ant-api03-"),
        ("openrouter_key", "sk-or-v1-"),
        ("stripe_key", "sk_live_"),
        ("github_token", "ghp_"),
        ("google_key", "AIza"),
        ("slack_token", "xoxb-1"),
    ] {
        assert_removed(rule, &format!("{prefix}{}", noise(40)), &places);
    }
    assert_removed("aws_key", &format!("AKIA{}", noise(16).to_uppercase()), &places);
    assert_removed("jwt", &format!("eyJ{0}.eyJ{0}.{0}", noise(20)), &places);
}

#[test]
fn a_private_key_goes_whole_or_cut_off() {
    let [begin, end] = ["BEGIN", "END"].map(|edge| format!("-----{edge} EC PRIVATE KEY-----"));
    let line = noise(64);
    for key in [
        format!("{begin}\n{line}\n{line}\nAb1=\n{end}"),
        format!("{begin}\r\nProc-Type: 4,ENCRYPTED\r\n\r\n{line}\r\n{end}"),
        format!(r"{begin}\n{line}\nAb==\n{end}"),
        format!("{begin}\n> 2: {line}\n> 3: {line}"),
        format!("{begin}\n{line}\nAb1cd"),
        format!("{begin} {line} {line}"),
    ] {
        assert_removed("private_key", &key, &["Found:\n@@\nThat was all of it."]);
    }
    let mention = format!("The file must start with {begin} to be read.");
    assert_eq!(redact(&mention), mention);
}

#[test]
fn a_private_key_goes_whatever_surrounds_its_lines() {
    let [begin, end] = ["BEGIN", "END"].map(|edge| format!("-----{edge} RSA PRIVATE KEY-----"));
    let (begin, end, line) = (&*begin, &*end, &*noise(64));
    for lines in [
        &[begin, line, line, "Ab1=", end][..],
        &[begin, "Proc-Type: 4,ENCRYPTED", "DEK-Info: AES-128-CBC,0F", "", line, end],
        &[begin, line, "...", line, "[… 12 lines]", line, end],
        &[begin, line, "...", line],
        &[begin, line, &line[..12]],
        &[line, line, "Ab1=", end],
        &[&line[..12], line, "...", line, end],
    ] {
        for (prefix, suffix) in [
            ("", ""),
            ("k.pem:2:", ""),
            ("deploy/certificates/k.pem-2-", ""),
            ("api-1  | ", ""),
            ("// ", ""),
            ("", "$"),
            ("", "^M$"),
            ("key.push(\"", "\");"),
        ] {
            let key = lines.join(&format!("{suffix}\n{prefix}"));
            let hash = "9fceb02d0ae598e95dc970b74767f19372d61af8";
            let place = format!("In {hash}:\n{prefix}@@{suffix}\nFixed in {hash}.");
            assert_removed("private_key", &key, &[&place]);
        }
    }
    let code = format!("let first = \"{begin}\";\nlet last = \"{end}\";");
    assert_eq!(redact(&code), code);
}

#[test]
fn a_near_miss_does_not_hide_the_key_after_it() {
    let places = ["task-@@", "disk-task-@@", "xghp_aaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaa_@@"];
    assert_removed("github_token", &format!("ghp_{}", noise(36)), &places);
    assert_removed("openai_key", &format!("sk-{}", noise(36)), &places);
    assert_removed("google_key", &format!("ya29.{}", noise(36)), &["sk-learn-style-estimators-@@"]);
}

#[test]
fn a_password_is_known_under_a_longer_name_or_in_a_url() -> Result<(), Error> {
    for (line, password) in [
        ("DB_PASSWORD_PROD=@@", "Hunter2024!"),
        ("ADMIN_PASSWORD_2=@@", "correcthorsebattery"),
        ("APP_SECRET_REPLICA=@@", "swordfish"),
        ("db_passwd_replica=@@", "Hunter2024"),
        ("DB_PASS_OLD=@@", "swordfish"),
        ("DBPASS=@@", "s3cr3tpw"),
        ("PGPASS=@@", "s3cr3tpw"),
        ("SMTPPASS=@@", "s3cr3tpw"),
        ("DATABASE_URL=postgres://app:@@@db/app", "Xy7/k9Qp2Lm4"),
    ] {
        let rule = if line.contains("://") { "url_password" } else { "assignment" };
        assert_removed(rule, password, &[line]);
        let mut known = KnownValues::default();
        known.add_dotenv(&line.replacen("@@", password, 1));
        let redacted = Redactor::new(&known, &[])?.redact(&format!("I tried {password} there"));
        assert_eq!(redacted.text, "I tried [REDACTED:known_value] there", "{line}");
    }
    Ok(())
}

#[test]
fn spacing_and_quotes_do_not_hide_a_value() {
    let headers = ["Authorization:  Basic  @@", "Authorization:\tBasic\t@@\nHost: x"];
    assert_removed("authorization", "dXNlcjpwdw==", &headers);
    let digest = format!("username=\"a\",\n  response=\"{}\"", noise(32));
    assert_removed("authorization", &digest, &["Authorization: Digest @@\r\nHost: x"]);
    let flags = [
        "run --password  @@ host",
        "run --password\t@@",
        "run --password \\\n    @@ --verbose",
        "run --password\\\r\n  @@",
        "run --password=\\\n@@",
    ];
    assert_removed("assignment", "swordfish", &flags);
    let commands = ["sshpass  -p  @@ ssh x", "docker login \\\n  -u me \\\n  -p \\\n  @@"];
    assert_removed("command_password", "swordfish", &commands);
    for password in ["Ab3'rest", "Ab3\"rest", "Ab3`!rest"] {
        let places = ["DB_PASSWORD=@@", "Set `DB_PASSWORD=@@`.", r#"["DB_PASSWORD=@@","A=b"]"#];
        assert_removed("assignment", password, &places);
    }
    assert_removed("assignment", "Ab3'&rest'", &["A=b\nDB_PASSWORD=@@\nC=d"]);
}

#[test]
fn passwords_in_urls_headers_and_commands_are_removed() {
    for password in ["swordfish", "p@ss:w#rd", "Xy7/k9/Qp@2", "/Xy7k9"] {
        assert_removed("url_password", password, &["postgres://app:@@@db/app", "redis://:@@@db"]);
    }
    let headers = [
        "Authorization: Bearer @@",
        "-H 'authorization: Basic @@' x",
        r#"{"Authorization": "@@"}"#,
    ];
    assert_removed("authorization", &noise(24), &headers);
    assert_removed("cookie", "1; sid=abc", &["Cookie: a=@@\r\nHost: x", "-H 'Cookie: a=@@' x"]);
    let commands = ["mysql -u root -p@@ shop", "sshpass -p '@@' ssh x", "curl -s -u me:@@ x"];
    assert_removed("command_password", "swordfish", &commands);
}

#[test]
fn a_password_with_at_signs_and_slashes_goes_whole_and_takes_no_path_along() {
    let connections = [
        "postgres://app:@@@db/x",
        "jdbc:mysql://app@server:@@@db.example.com:3306/x?user=ana@example.com",
        "['mongodb+srv://app:@@@db/x','ana@example.com']",
        "rediss://:@@@one/0,rediss://two:6379/0",
    ];
    for password in ["p@ss/w0rd", "p@$$/w0/r@d", "a/b@c/d", "123/abc", "12#a/b", "p@ss.io/w0rd"] {
        assert_removed("url_password", password, &connections);
    }
    let web = [
        "http://app:@@@proxy:3128",
        "https://ana@example.com:@@@example.com/app.git@main",
        "https://app:@@@registry/@scope/name",
        "https://app:@@@localhost/users/ana@example.com",
    ];
    for password in ["swordfish", "p@ss/w0rd", "p@$$/w0/r@d", "a/b@c/d"] {
        assert_removed("url_password", password, &web);
    }
    for text in [
        "postgres://db:5432/app?user=ana@example.com",
        "git+ssh://git@example.com:team/app.git@v1",
        "https://$USER:$PASS@$HOST/app.git@main",
        "redis://cache:6379/0\\nana@example.com",
        "http://localhost:3000/users/ana@example.com",
        "ssh://git@example.com:22/app.git@main",
        "docker://registry:5000/app@sha256:0a1b",
    ] {
        assert_eq!(redact(text), text);
    }
}

#[test]
fn a_name_gives_away_even_a_weak_value() {
    let places = [
        "DB_PASSWORD=@@",
        "export API_TOKEN=\"@@\" # staging",
        "run --password @@ --verbose",
        "run --db-password=@@",
        "  password: @@\r\n",
        r#"{"password": "@@"}"#,
        r#"{\"password\": \"@@\"}"#,
        "/login?user=a&token=@@&next=b",
        "Server=a;Password=@@;Port=1",
        "<password>@@</password>",
    ];
    assert_removed("assignment", "swordfish", &places);
    assert_removed("assignment", "pä55 wörd", &["SMTP_PASS='@@'"]);
    assert_removed("assignment", "hunter22", &["The password is @@.", "**Password:** `@@`"]);
    assert_removed("assignment", &noise(5000), &["API_KEY_OLD=@@", "| `APP_TOKEN` | @@ |"]);
}

#[test]
fn a_password_of_letters_goes_wherever_a_name_is_set_to_it() {
    let mut random = fastrand::Rng::with_seed(1);
    let places = ["  password: @@\n", "password = @@", "user=a password=@@ port=1", "密码：@@。"];
    for _ in 0..250 {
        let password: String = (0..16).map(|_| random.alphabetic()).collect();
        assert_removed("assignment", &password, &places);
    }
}

#[test]
fn colours_hide_nothing_and_stay() {
    let places = [
        "DB_\x1b[01;31m\x1b[KPASSWORD\x1b[m\x1b[K=@@\n",
        "\x1b[34m\"password\"\x1b[0m: \x1b[32m\"@@\"\x1b[0m",
        r"\u001b[2mpassword\u001b[0m=\u001b[1m@@\u001b[0m",
    ];
    assert_removed("assignment", "swordfish", &places);
    assert_removed("github_token", &format!("ghp_\x1b[m\x1b[K{}", noise(36)), &["\x1b[31m@@."]);
    let switch = "password: \x1b[33mfalse\x1b[0m";
    assert_eq!(redact(switch), switch);
}

#[test]
fn a_home_folder_becomes_a_tilde() {
    let text =
        r"See /home/zoë/app, `/Users/j.doe` and C:\Users\jo\app, not example.com/home/about.";
    assert_eq!(redact(text), r"See ~/app, `~` and ~\app, not example.com/home/about.");
    assert!(Redactor::default().find(text).iter().all(|finding| !finding.is_secret()));
}

#[test]
fn hashes_ids_code_and_prose_survive() {
    for text in [
        "Fixed in 9fceb02d0ae598e95dc970b74767f19372d61af8.",
        "key: 9fceb02d0ae598e95dc970b74767f19372d61af8",
        "The key is 123e4567-e89b-12d3-a456-426614174000.",
        "let token = tokens.next().unwrap_or(Token::Eof);",
        "Token::Utf8String => secret::reveal2(x),",
        "login(user=user, password=form.password2)",
        "password = hash_v2_password",
        "    password: str\n",
        "if password == other1234 {",
        "SECRET=os.environ['SECRET']",
        "PASSWORD=$DB_PASSWORD API_KEY=<key> TOKEN= PWD=/srv/app",
        "Pass the --password flag, or --token to skip it.",
        "Use Bearer authentication; the token is short-lived.",
        "The disk-usage-report-for-production and sk-learn-style-estimators jobs pass.",
        "ssh://git@example.com:22/app and http://localhost:3000/@vite/client",
        "mysql -u root -p shop",
        "http://host:8080/@scope/pkg http://[::1]:80/@a/b http://host:${PORT}/@a file://C:/a@b",
        "PASSWORD_MIN_LENGTH=12 PASSWORD_MIN=8 DB_PASSWORD_FILE=db.txt SECRET_NAME=app BYPASS=all",
        "password_confirmation = form.password2",
        "docker login --password-stdin registry",
        "  -p, --password    Password to log in with\n  --token   Token for the API",
        "env DB_PASSWORD= \\\n  PORT=8080 run",
        "Author: a1b2c3d4e5f6a7b8c9d0",
    ] {
        assert_eq!(redact(text), text);
    }
}

#[test]
fn known_values_are_removed_in_any_context() -> Result<(), Error> {
    let mut known = KnownValues::default();
    known.add("test\n");
    known.add_variable("DEPLOY_TOKEN", "plain words");
    known.add_variable("DATABASE_URL", "postgres://app:marmalade@db/app");
    known.add_variable("EDITOR", "emacsclient");
    known.add_dotenv(
        "# settings\r\nexport DB_PASS = \"two \\\"parts\" # why\r\nMODE=production\r\nnonsense\r\n\
         HOST=db.internal.example\r\nODD=plum-orchard-4471 # note\r\n# OLD_SECRET='rhubarb'",
    );
    let text = "test tests; plain words; marmalade; emacsclient; two \"parts; production; \
                db.internal.example; xplum-orchard-4471x; rhubarb";
    let redacted = Redactor::new(&known, &[])?.redact(text);
    assert_eq!(
        redacted.text.replace("[REDACTED:known_value]", "#"),
        "# tests; #; #; emacsclient; #; production; db.internal.example; x#x; #"
    );
    assert_eq!(redacted.counts, [("known_value", 6)].into());
    Ok(())
}

#[test]
fn overlapping_findings_leave_nothing_behind() -> Result<(), Error> {
    let mut known = KnownValues::default();
    known.add("abcdefgh");
    known.add("efghijkl");
    let redactor = Redactor::new(&known, &["kl-[0-9]+".into(), "z*".into()])?;
    assert_eq!(redactor.redact("<abcdefghijkl-42>").text, "<[REDACTED:known_value]>");
    assert_eq!(redactor.redact("<kl-7>").text, "<[REDACTED:own_pattern]>");
    Ok(())
}

#[test]
fn a_bad_pattern_is_an_error_that_does_not_quote_it() {
    let error = Redactor::new(&KnownValues::default(), &["ok".into(), "hush(".into()]).err();
    assert_eq!(error, Some(Error::Pattern { number: 2, cause: "unclosed group".into() }));
}

#[test]
fn any_jumble_of_cues_gives_ordered_findings_on_character_boundaries() {
    let pieces: Vec<_> =
        "password|TOKEN|key|=|: | |\"|'|`|\\|**|\n|é|😀|://|@|/home/|Cookie: a=|sk-\
        |Bearer |eyJ|.|--|a1B2c3D4e5F6g7H8|mysql -p|-----BEGIN |PRIVATE KEY-----|<|>|&|;\
        |密码|：|Пароль|«|\x1b[1m|name: |value: |,|\t|(|)|connect(|:5432:a:a:|IDENTIFIED BY |\r\n  "
            .split('|')
            .collect();
    let mut random = fastrand::Rng::with_seed(6);
    for _ in 0..3000 {
        let text: String = (0..24).map(|_| pieces[random.usize(..pieces.len())]).collect();
        let mut end = 0;
        for finding in Redactor::default().find(&text) {
            assert!(end <= finding.span.start, "{text:?}");
            end = finding.span.end;
            assert!(text.get(finding.span).is_some_and(|found| !found.is_empty()), "{text:?}");
        }
        KnownValues::default().add_dotenv(&text);
    }
}

#[test]
fn a_plain_password_goes_from_a_printed_object_and_a_variable_stays_in_a_call() {
    let printed = [
        "User(name=ana, password=@@)",
        "DataSource[user=app, password=@@]",
        "Config{Host:db User:app Password:@@ Port:5432}",
    ];
    assert_removed("assignment", "marmalade", &printed);
    for code in ["User(name=name, password=typed)", "Login(user=username, password=entry)"] {
        assert_eq!(redact(code), code);
    }
}

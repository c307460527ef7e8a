//! Requests from files as people really save them.

use std::fs;

use anyhow::Result;
use relay_tests::{Bound, Service, says};

use crate::{piped, refused};

const TEXT: &str = "Grüße 👩‍👧\r\nsecond line\r\n";

fn utf16(unit: fn(u16) -> [u8; 2]) -> Vec<u8> {
    format!("\u{feff}{TEXT}").encode_utf16().flat_map(unit).collect()
}

#[tokio::test]
async fn every_saved_form_freezes_the_same_bytes_and_says_what_changed() -> Result<()> {
    let relay = Bound::start().await?;
    let ask = ["ask", "a", "--file", "q.txt", "--id", "x"];
    for (bytes, note) in [
        (TEXT.into(), None),
        (format!("\u{feff}{TEXT}").into_bytes(), Some("q.txt: dropped its byte-order mark")),
        (utf16(u16::to_le_bytes), Some("q.txt: decoded it from UTF-16")),
        (utf16(u16::to_be_bytes), Some("q.txt: decoded it from UTF-16")),
    ] {
        fs::write(relay.dir().join("q.txt"), bytes)?;
        let stderr = relay.relay(&ask).await?.ok()?.stderr;
        assert_eq!(stderr.lines().find(|line| line.starts_with("q.txt")), note);
    }
    assert_eq!(relay.host.sent(), [TEXT]);
    Ok(())
}

#[tokio::test]
async fn exact_and_standard_input_decode_nothing() -> Result<()> {
    let relay = Bound::start().await?;
    let (marked, exact) = ("\u{feff}marked", ["ask", "a", "--file", "q.txt", "--exact"]);
    fs::write(relay.dir().join("q.txt"), marked)?;
    relay.json(&exact).await?;
    piped(&relay, &["ask", "a", "-"], marked.as_bytes()).await?.ok()?;
    assert_eq!(relay.host.sent(), [marked, marked]);

    fs::write(relay.dir().join("q.txt"), utf16(u16::to_le_bytes))?;
    refused(&relay, &exact, 1, "request_not_utf8").await?;
    Ok(())
}

#[tokio::test]
async fn a_nul_is_sent_only_with_exact_and_never_passes_redaction() -> Result<()> {
    let relay = Bound::start().await?;
    let unmarked: Vec<_> = "пароль: Hn4wRz82".encode_utf16().flat_map(u16::to_le_bytes).collect();
    fs::write(relay.dir().join("q.txt"), &unmarked)?;
    let refusal = refused(&relay, &["ask", "a", "-f", "q.txt"], 1, "request_not_utf8").await?;
    says(&refusal["detail"], "q.txt holds a NUL");
    says(&refusal["remedy"], "Save it as UTF-8");
    refused(&relay, &["ask", "a", "-f", "q.txt", "--exact", "--redact"], 1, "not_text").await?;
    piped(&relay, &["ask", "a", "-", "--redact"], &unmarked).await?.exits(1)?;
    assert_eq!(relay.host.submits(), 0);

    relay.json(&["ask", "a", "-f", "q.txt", "--exact"]).await?;
    assert_eq!(relay.host.sent(), [String::from_utf8(unmarked)?]);
    Ok(())
}

#[tokio::test]
async fn crlf_becomes_lf_only_for_a_target_that_cannot_carry_cr() -> Result<()> {
    let relay =
        Bound::start_with("test", |_, host| host.route.forbidden_characters = "\r".into()).await?;
    fs::write(relay.dir().join("q.txt"), TEXT)?;
    says(&relay.relay(&["ask", "a", "-f", "q.txt"]).await?.ok()?.stderr, "turned CRLF into LF");
    refused(&relay, &["ask", "a", "-f", "q.txt", "--exact"], 1, "unsupported_text").await?;
    refused(&relay, &["ask", "a", TEXT], 1, "unsupported_text").await?;
    assert_eq!(relay.host.sent(), [TEXT.replace("\r\n", "\n")]);
    Ok(())
}

#[tokio::test]
async fn a_repeated_file_with_crlf_names_its_first_bytes_whichever_carriers_have_answered()
-> Result<()> {
    for (forbidden, sent) in [("", TEXT.to_owned()), ("\r", TEXT.replace("\r\n", "\n"))] {
        let mut relay =
            Bound::start_with("test", |_, host| host.route.forbidden_characters = forbidden.into())
                .await?;
        fs::write(relay.dir().join("q.txt"), TEXT)?;
        let ask = ["ask", "a", "-f", "q.txt", "--id", "x"];
        let first = relay.json(&ask).await?;

        relay.stack.carrier("test")?.stop().await?;
        relay.stack.restart(Service::All).await?;
        assert_eq!(relay.json(&ask).await?["request_sha256"], first["request_sha256"]);
        fs::write(relay.dir().join("q.txt"), "Another\r\ntext")?;
        refused(&relay, &ask, 1, "id_conflict").await?;
        assert_eq!(relay.host.sent(), [sent]);
    }
    Ok(())
}

#[tokio::test]
async fn a_file_that_cannot_be_a_request_is_refused_with_the_cause() -> Result<()> {
    let relay = Bound::start().await?;
    for (bytes, reason, words) in [
        (b"ok\ncaf\xe9".to_vec(), "request_not_utf8", "line 2 holds the byte 0xe9"),
        (b"\xef\xbb\xbf".to_vec(), "request_empty", "q.txt is empty"),
        (vec![b'x'; (4 << 20) + 1], "request_too_large", "limit"),
    ] {
        fs::write(relay.dir().join("q.txt"), bytes)?;
        says(&refused(&relay, &["ask", "a", "-f", "q.txt"], 1, reason).await?["detail"], words);
    }
    refused(&relay, &["ask", "a", "-f", "/dev/zero"], 1, "request_too_large").await?;
    refused(&relay, &["ask", "a", "-f", "absent"], 1, "unreadable_file").await?;
    assert_eq!(relay.host.submits(), 0);
    Ok(())
}

#[tokio::test]
async fn redact_removes_secrets_before_the_request_is_frozen() -> Result<()> {
    let relay = Bound::start().await?;
    fs::write(relay.dir().join(".env"), "SHOP_PASSWORD=plum-otter-4471\n")?;
    let result = relay.json(&["ask", "a", "Why is plum-otter-4471 refused?", "--redact"]).await?;
    let frozen = fs::read_to_string(result["request_path"].as_str().unwrap())?;
    assert!(frozen.starts_with("Why is ") && !frozen.contains("otter"), "{frozen}");
    assert_eq!(relay.host.sent(), [frozen]);
    Ok(())
}

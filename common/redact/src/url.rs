//! The password in a URL, also where nobody has escaped its at-signs and slashes.

use std::ops::Range;

use crate::bytes::run;
use crate::value::{is_placeholder, is_random};

/// How far a URL is searched for the end of a password that holds a slash.
const LONGEST_PASSWORD: usize = 256;
const LONGEST_SCHEME: usize = 32;

/// The password in `scheme://user:password@host`, or a token that stands in the user's place.
pub(crate) fn password(text: &[u8], cue: Range<usize>) -> Option<Range<usize>> {
    let scheme = &text[cue.start.saturating_sub(LONGEST_SCHEME)..cue.start];
    let url = &text[cue.end..];
    let user_info = &url[..end_of_user_info(scheme, url)?];
    let (start, is_secret) = match user_info.iter().position(|&b| b == b':') {
        Some(colon) => (colon + 1, !is_placeholder(&user_info[colon + 1..])),
        None => (0, is_random(user_info)),
    };
    is_secret.then(|| cue.end + start..cue.end + user_info.len())
}

pub(crate) fn in_url(byte: &u8) -> bool {
    byte.is_ascii_graphic() && !b"\"`<>".contains(byte)
}

/// Where the at-sign before the host is. `url` is what follows `://`.
fn end_of_user_info(scheme: &[u8], url: &[u8]) -> Option<usize> {
    let last_at_sign =
        |from: usize| Some(from + segment(&url[from..]).iter().rposition(|&b| b == b'@')?);
    let Some(colon) = segment(url).iter().position(|&b| b == b':') else { return last_at_sign(0) };
    let mut end =
        last_at_sign(0).or_else(|| last_at_sign(at_sign_past_slash(scheme, url, colon)?))?;
    // In `git@host:owner/name@tag` the colon begins a path.
    let may_be_path = |end: usize, later: usize| {
        url[later - 1] == b'/' || url.starts_with(b"git@") || is_host(segment(&url[end + 1..]))
    };
    while let Some(later) = at_sign_before_parameters(url, end + 1)
        && (is_connection(scheme) || !may_be_path(end, later))
    {
        end = last_at_sign(later)?;
    }
    Some(end)
}

/// All up to the next slash.
fn segment(url: &[u8]) -> &[u8] {
    &url[..run(url, |b| in_url(b) && *b != b'/')]
}

/// Whether the URL leads to a database, a broker or the like. A path there holds no at-sign, as
/// one on the web does in `/@scope/name@1.2`, so any that follows must end a password.
fn is_connection(scheme: &[u8]) -> bool {
    ascii_regex!(
        r"(?ix) (?: postgres | pgsql | mysql | mariadb | mssql | sqlserver | oracle | db2 | cockroach
            | redshift | snowflake | clickhouse | cassandra | mongodb | couchbase | neo4j | bolt
            | redis | valkey | memcache | amqp | mqtt | nats | kafka | stomp | smtp | ldap | socks
        ) [\w+]*$"
    )
    .is_match(scheme)
}

/// Whether `name` is plainly a host, or a variable for one. A bare word could as well be a piece of
/// a password.
fn is_host(name: &[u8]) -> bool {
    ascii_regex!(
        r"(?x) ^(?: (?:localhost | [\w-]+(?:\.[\w-]+)+) (?::\d+)? (?:$|[?\#,)\]'\\])
            | [\w-]+:\d+$ | \[ | \$?\{ | \$[A-Z_]+$ | %s$ )"
    )
    .is_match(name)
}

/// Where the at-sign is in `user:pass/word@host`, unless that reads as `host:port/path`.
fn at_sign_past_slash(scheme: &[u8], url: &[u8], colon: usize) -> Option<usize> {
    let port =
        ascii_regex!(r"^(?:\d{1,5}(?:$|[?#,)\]'\\])|(?i:port)$|\$[A-Za-z_]+$|[$#]?\{|%[sd]$|\*$)");
    let authority = segment(url);
    let is_drive = colon == 1 && authority.len() == 2;
    if is_drive || authority.starts_with(b"[") {
        None
    } else if port.is_match(&authority[colon + 1..]) {
        at_sign_before_parameters(url, colon).filter(|_| is_connection(scheme))
    } else {
        within_reach(url, colon).find(|&at| url[at] == b'@')
    }
}

/// The next at-sign, unless it is in a parameter such as `?user=ana@example.com`, or lies beyond
/// a quote or an escape that ends the URL.
fn at_sign_before_parameters(url: &[u8], from: usize) -> Option<usize> {
    let ends_path = |at: usize| match url[at] {
        b'?' | b'&' | b';' => ascii_regex!(r"^[\w.-]{1,40}=").is_match(&url[at + 1..]),
        byte => b"'\\".contains(&byte),
    };
    within_reach(url, from).take_while(|&at| !ends_path(at)).find(|&at| url[at] == b'@')
}

/// The places from `from` on that a password could extend to.
fn within_reach(url: &[u8], from: usize) -> impl Iterator<Item = usize> {
    (from..url.len().min(from + 1 + LONGEST_PASSWORD))
        .take_while(|&at| in_url(&url[at]) && !url[at..].starts_with(b"://"))
}

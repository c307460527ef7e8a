//! Files in which a password is known by its place.

use std::ops::Range;

use crate::bytes::run;
use crate::value::{Value, is_placeholder, line_before};

pub(crate) const PGPASS_CUE: &str = r":(?:\d{4,5}|\*):";
pub(crate) const SASL_CUE: &str = r"\]:\d{2,4}\s";
pub(crate) const NETRC_CUE: &str = r"machine\s|default\s";

/// Postfix's `[host]:port user:password`. The host has a dot, which sets it apart from an IPv6 address.
pub(crate) fn sasl_passwd(text: &[u8], port: Range<usize>) -> Option<Range<usize>> {
    let host = ascii_regex!(r"^\[[\w-]+(?:\.[\w-]+)+$");
    let user = ascii_regex!(r"^[\x20\t]{0,40}[\w.@+-]{1,80}:");
    let user =
        user.find(&text[port.end..]).filter(|_| host.is_match(line_before(text, port.start)))?;
    let value = Value::at(text, port.end + user.end(), b"");
    (value.ends_line() && !is_placeholder(value.sample())).then(|| value.span())
}

/// `host:port:database:user:password`. The database and user have letters, which sets it apart from
/// an IPv6 address, a time and a compiler's `file:line:column`.
pub(crate) fn pgpass(text: &[u8], port: Range<usize>) -> Option<Range<usize>> {
    let host = ascii_regex!(r#"(?:^|[\s"'`]|pgpass:(?:\d+:)?)(?:[\w./-]+|\*)$"#);
    let logins = ascii_regex!(r"^(?:(?:[A-Za-z_][\w.@-]{0,62}|\*):){2}[^\s:]");
    let ipv6 = ascii_regex!(r"^(?:[[:xdigit:]]{1,4}:){3}");
    let (line, rest) = (line_before(text, port.start), &text[port.end..]);
    let names = logins.find(rest).filter(|_| host.is_match(line) && !ipv6.is_match(rest))?;
    let start = port.end + names.end() - 1;
    let quote = line.iter().rfind(|b| b"\"'`".contains(b));
    let length = || run(&text[start..], |b| !b.is_ascii_whitespace() && Some(b) != quote);
    (!is_placeholder(Value::at(text, start, b"").sample())).then(|| start..start + length())
}

/// `machine HOST login USER password VALUE`, on one line or several.
pub(crate) fn netrc(text: &[u8], keyword: Range<usize>) -> Option<Range<usize>> {
    // `~` is a gap. The host or a login sets an entry apart from a sentence.
    const ENTRY: &str = r"(?x) ^(?: machine~[\w-]{1,63}\.\S{1,100}~
                                | (?:machine~\S{1,100}|default)~(?:login|user)~\S{1,100}~ )
            (?:(?:login|user|port|account)~\S{1,100}~){0,3} password~";
    let entry = ascii_regex!(&ENTRY.replace('~', r"\s{1,20}")).find(&text[keyword.start..])?;
    let value = Value::at(text, keyword.start + entry.end(), b"");
    (!is_placeholder(value.sample())).then(|| value.span())
}

//! Passwords that a command is given without a name: as an argument, or on its standard input.

use std::ops::Range;

use crate::value::{Value, is_placeholder, line_before};

/// Programs that take a password under a flag that does not name it. `~` is the gap between two arguments.
const COMMAND: &str = r"(?x)
    (?:mysql|mariadb)[\w-]{0,8} (?:~[^\s|;&]+){0,12}? ~-p
  | sshpass~-p(?:~)?
  | (?:docker|podman)~login (?:~[^\s|;&]+){0,12}? ~-p~
  | (?:mongo(?:sh|dump|restore|export|import)?|az~login) (?:~[^\s|;&]+){0,12}? ~-p~
  | (?:sqlcmd|ipmitool|mosquitto_[ps]ub) (?:~[^\s|;&]+){0,12}? ~-P~
  | ldap[a-z]{3,6} (?:~[^\s|;&]+){0,12}? ~-w~
  | -pass(?:in|out)?~pass:
  | ConvertTo-SecureString~(?:-String~)?
  | redis-cli (?:~[^\s|;&]+){0,12}? ~-a~
  | htpasswd (?:~-[A-Za-z]+)*? ~-[A-Za-z]*(?:n[A-Za-z]*b|b[A-Za-z]*n)[A-Za-z]* ~[^\s|;&]+~
  | htpasswd (?:~-[A-Za-z]+)*? ~-[A-Za-z]*b[A-Za-z]* (?:~-[A-Za-z]+)* (?:~[^\s|;&]+){2} ~
  | gh~secret~set (?:~[^\s|;&]+){0,12}? ~(?:-b|--body)(?:~|=)
  | curl (?:~[^\s|;&]+){0,12}? ~(?:-u|--user)~['\x22]?[\w.@-]{0,60}:";

/// Programs and flags that read a password from standard input.
pub(crate) const READER_CUE: &str =
    r"chpasswd|--password-stdin|--with-token|sudo -S|passwd --stdin";

pub(crate) fn argument_cue() -> String {
    COMMAND.replace('~', r"(?:[\x20\t]|\\\r?\n)+")
}

pub(crate) fn argument(text: &[u8], cue: Range<usize>) -> Option<Range<usize>> {
    let value = Value::at(text, cue.end, b"");
    (!is_placeholder(value.sample())).then(|| value.span())
}

/// What `echo` pipes into the program at `cue`.
pub(crate) fn piped(text: &[u8], cue: Range<usize>) -> Option<Range<usize>> {
    let echo = ascii_regex!(r"\b(?:echo(?: -[ne]+)?|printf(?: '?%s'?)?) ([^|]+)\|[^|]*$");
    let line = line_before(text, cue.start);
    let echoed = echo.captures(line)?.get(1)?.start();
    let mut span = Value::at(&text[..cue.start], cue.start - line.len() + echoed, b"|").span();
    if text[cue].starts_with(b"chpasswd") {
        span.start += 1 + text[span.clone()].iter().position(|&b| b == b':')?;
    }
    (!is_placeholder(&text[span.clone()])).then_some(span)
}

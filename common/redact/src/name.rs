//! What a name or a label says of the value that goes with it.

use std::ops::Range;
use std::sync::LazyLock;

use regex_automata::{Input, meta, util::syntax};

use crate::bytes::{run, run_back};

/// "Password" in other languages.
const PASSWORDS: &str = "(?iu:passwort|kennwort|wachtwoord|mot[ _-]?de[ _-]?passe|contrase[ñn]a|senha\
    |palavra-passe|l[öo]senord|adgangskode|passord|salasana|has[łl]o|heslo|jelsz[óo]|şifre|sifre\
    |lozinka|пароль|парола|κωδικός|mật khẩu|kata sandi|密码|密碼|口令|パスワード|暗証番号|비밀번호|암호\
    |كلمة المرور|كلمة السر|رمز عبور|סיסמה|पासवर्ड|รหัสผ่าน)";
/// "Token" and "key" in other languages, and words that mean a password only at times.
const TOKENS: &str = "(?iu:schlüssel|clave|chave|chiave|clé(?: d.| )api|clé|jeton|parola|sleutel|токен|ключ|секрет\
    |令牌|密钥|金鑰|トークン|シークレット|APIキー|토큰)";
/// What stands before "code" in the name of one that lets someone in.
const CODES: &str =
    r"(?:recovery|backup|access|verification|security|one-time|2fa|mfa)[\x20_-]?code";

const LONGEST_NAME: usize = 64;

/// Every name of interest holds one of these.
pub(crate) fn cue() -> String {
    format!(
        "{PASSWORDS}|{TOKENS}|(?i:{CODES}|pass|pwd|pw\\b|mdp|psk|secret|token|key|credential|auth|sig|pin|salt)"
    )
}

/// The whole name that holds `cue`.
pub(crate) fn around(text: &[u8], cue: Range<usize>) -> Range<usize> {
    let in_name = |b: &u8| b.is_ascii_alphanumeric() || b"_-.".contains(b);
    let before = &text[cue.start.saturating_sub(LONGEST_NAME)..cue.start];
    let start = cue.start - run_back(before, in_name);
    let end = cue.end + run(&text[cue.end..text.len().min(cue.end + LONGEST_NAME)], in_name);
    // In a label such as "API key", the word before says what kind of key it is.
    let is_label = text[start..end].eq_ignore_ascii_case(b"key") && before.ends_with(b" ");
    match is_label.then(|| run_back(&before[..before.len() - 1], u8::is_ascii_alphabetic)) {
        Some(word @ 1..) => start - 1 - word..end,
        _ => start..end,
    }
}

/// What a name says of its value.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Name {
    /// A person may have chosen it, so it can look like anything.
    Password,
    /// A credential, though lexers have tokens too.
    Token,
    /// It merely has to do with secrets.
    Related,
}

impl Name {
    pub fn of(name: &[u8]) -> Option<Self> {
        static KINDS: LazyLock<(meta::Regex, [Option<Name>; 9])> = LazyLock::new(|| {
            let reference =
                r"(?i)(?:existing|pull|tls|has|is|use|show|hide)[_-]?(?:secret|password)$";
            let password = r"(?x)
                (?i: (?: pass(?:word|wd|phrase|code) | secret | [_.-]pwd | [_-]pass | _pw | psk
                       | (?:db|pg|sql|smtp|mail|ftp|ssh|ldap|redis|mongo|admin|root|user|require|store|key)
                         (?:pass|pwd)
                       | (?:root|bind|admin|db)pw | masterauth )
                     (?: [_-]? (?:\d+|prod|production|live|staging|stage|dev|test|qa|local|old|new) )*
                   | _pin\d? )$
              | ^(?:-*pass|P?[Pp]wd|PIN|[Pp]w|PW|mdp|MDP)$ | (?i:_mdp)$";
            let password = format!("(?:{password})|(?:{PASSWORDS}|(?i:{CODES}))$");
            let about_one = r"(?ix) (?:passw(?:or)?d|passphrase|secret) (?:[_-]\w+)* [_-] (?:
                len|length|min|max|size|bytes|bits|chars|count|limit|age|ttl|timeout|expiry|expires
              | expiration|seconds|minutes|hours|days|at|attempts|rounds|cost|iterations|strength
              | policy|pattern|regex|re|rule|format|encoding|algorithm|method|mode|type|version
              | hasher|validator|encoder|enabled|disabled|required|reset|label|prompt|message|msg
              | error|hint|text|placeholder|field|input|header|param|prefix|suffix|env|var|stdin
              | command|cmd|ref|arn|provider|backend|manager|store|engine|region|namespace|endpoint
              | id|hash|path|file|dir|url|uri|name|sock )s?$";
            let variable = r"^[^a-z]*(?:PASSW(?:OR)?D|PASSPHRASE|SECRET)_[A-Z0-9_]+$";
            let suffixed = r"(?i)^\w[\w.-]*_(?:passw(?:or)?d|secret)_\w+$|^passw(?:or)?d_\w+$";
            let token = r"(?ix)(?:token|credentials?|key_base|[_-]pat|\b_auth
                |(?:api|access|account|secret|private|signing|encryption|master|license|app|auth
                   |shared|subscription)[\x20_.-]?key)\d?$";
            let token = format!("(?:{token})|{TOKENS}$");
            let harmless_ending = r"(?i)(?:id|hash|path|file|dir|url|name|sock)$";
            let harmless = r"(?i)pub|cache|idempot|author(?:$|[^i])";
            let related = r"(?i)password|secret|token|key|credential|(?:auth|sig|signature|salt)$";
            let kinds = [
                (reference, Some(Name::Related)),
                (&password, Some(Name::Password)),
                (&token, Some(Name::Token)),
                (harmless_ending, None),
                (about_one, Some(Name::Related)),
                (variable, Some(Name::Password)),
                // In lower case it is as often a name in code, so its value has more to prove.
                (suffixed, Some(Name::Token)),
                (harmless, None),
                (related, Some(Name::Related)),
            ];
            // Each is tried from the name's start, so that the first in the list wins wherever it matches.
            let patterns = kinds.map(|(pattern, _)| format!("^.*(?:{pattern})"));
            let ascii = syntax::Config::new().unicode(false).utf8(false);
            let any = meta::Regex::builder().syntax(ascii).build_many(&patterns);
            (any.expect("built-in patterns are valid"), kinds.map(|(_, kind)| kind))
        });
        let (any, kinds) = &*KINDS;
        kinds[any.search_half(&Input::new(name))?.pattern().as_usize()]
    }
}

/// Whether `value` only names a secret, as a variable, a type or a translated label does.
pub(crate) fn names_a_secret(value: &[u8]) -> bool {
    const WORD: &str = "(?:pass(?:word|wd|phrase)?|pwd?|secret|token|key|cred(?:ential)?s?)";
    const CAPITAL: &str = "(?:Pass(?:word|wd|phrase)?|Pwd?|Secret|Token|Key|Cred(?:ential)?s?)";
    let name = ascii_regex!(&format!(
        "^(?:(?i:(?:[a-z]*_)*{WORD}(?:_[a-z]+)*)|{PASSWORDS}|{TOKENS}\
         |[a-z]+(?:[A-Z][a-z]+)*{CAPITAL}(?:[A-Z][a-z]+)*\
         |(?:{WORD}|{CAPITAL})(?:[A-Z][a-z]+)+):?$"
    ));
    name.is_match(value)
}

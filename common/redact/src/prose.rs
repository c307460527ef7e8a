//! Telling English words and messages from passwords that are made of letters.

use crate::bytes::is_mixed;
use crate::name::names_a_secret;

/// Words that hold a sentence together.
const GRAMMAR: &str = "a an and any are as at be been but by can cannot do does for from has have \
    here if in instead is it its may must never no not now of on one only or our please same see \
    should so still that the then there this to too was we were when which will with you your";
/// What is said about a secret, and the types and variables that stand for one in code.
const DESCRIPTIONS: &str = "absent ask auto bad blank correct default empty enter error false fine \
    good hidden incorrect invalid long mandatory mismatch missing new null ok old optional pending plaintext \
    present private prompt public random reset right safe secure sent set short strong tbd todo \
    true unavailable unknown unset valid weak wrong \
    arg args argument array bool boolean buffer bytes char data flag function input int integer name number \
    object option result self str string text type val value varchar";

/// Whether `word` is English that is likely to follow the name of a secret, or has no letters.
pub(crate) fn is_ordinary_word(word: &[u8]) -> bool {
    is_grammar(word)
        || ascii_regex!(&one_of(DESCRIPTIONS)).is_match(word)
        || (word.ends_with(b"ed") && is_inflected(word))
        || word.iter().all(|b| b.is_ascii() && !b.is_ascii_alphanumeric())
}

/// Whether `word` ends as the English words do that describe something.
pub(crate) fn is_inflected(word: &[u8]) -> bool {
    let inflected = ascii_regex!(r"^[A-Za-z][a-z-]{2,12}(?:ed|ing|[ai]ble|ive)$");
    inflected.is_match(word) && !is_gibberish(word)
}

/// Whether `value` is a form's label or a message, as in `{"password": "Must not be empty"}`.
pub(crate) fn is_label(value: &[u8]) -> bool {
    let words = || value.split(|b| b" ,.:!?".contains(b)).filter(|word| !word.is_empty());
    let is_sentence = value.trim_ascii().contains(&b' ')
        && words().any(|word| is_grammar(word) || names_a_secret(word))
        && (value[0].is_ascii_uppercase() || words().any(names_a_secret));
    // The last is what lies between two strings in code.
    is_sentence
        || names_a_secret(value.trim_ascii())
        || matches!(value, [b' ' | b',' | b'.' | b')', ..])
}

/// Whether `value` is a few words that read neither as a sentence nor as code.
pub(crate) fn is_passphrase(value: &[u8]) -> bool {
    let words: Vec<_> = value.split(|&b| b == b' ').collect();
    let is_plain = |word: &[u8]| !word.is_empty() && word.iter().all(u8::is_ascii_lowercase);
    let is_odd = |word: &[u8]| is_mixed(word) && !word.iter().any(|b| b"#:=,;<>()[]{}".contains(b));
    let fits = |word: &&[u8]| {
        (is_plain(word) || is_odd(word)) && !is_grammar(word) && !names_a_secret(word)
    };
    let fewest = if words.iter().all(|word| is_odd(word)) { 2 } else { 3 };
    (fewest..=8).contains(&words.len())
        && words.iter().all(fits)
        && words.iter().filter(|word| is_ordinary_word(word)).count() * 3 < words.len()
}

/// Whether `value` is letters that make no word, nor words joined as in a name in code.
pub(crate) fn is_gibberish(value: &[u8]) -> bool {
    let words = ascii_regex!(r"^[A-Z]{0,2}[a-z]+(?:[A-Z][a-z]+)*[A-Z]{0,3}$");
    let is_vowel = |b: &u8| b"aeiouy".contains(&b.to_ascii_lowercase());
    let capitals = value.iter().filter(|b| b.is_ascii_uppercase()).count();
    let has_word_case =
        capitals == value.len() || (words.is_match(value) && capitals * 3 < value.len());
    value.len() >= 8
        && value.iter().all(u8::is_ascii_alphabetic)
        && (!has_word_case
            || value.split(is_vowel).any(|consonants| consonants.len() >= 6)
            || value.iter().filter(|b| is_vowel(b)).count() * 6 < value.len())
}

fn is_grammar(word: &[u8]) -> bool {
    ascii_regex!(&one_of(GRAMMAR)).is_match(word)
}

fn one_of(words: &str) -> String {
    format!("(?i)^(?:{})$", words.replace(' ', "|"))
}

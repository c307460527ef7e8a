//! Ways to spoil an input.

use fastrand::Rng;
use serde_json::{Value, json};

/// What parsers treat specially, separated by `|`.
const PIECES: &str = "\"|\\|{|}|[|]|,|:|/|.|-|=|#|?|'|`| |\n|\r\n|\t|\0|\\ud83d|\\u0000|\u{feff}|\
    \u{2028}|é|İ|界|😀|\u{e200}|\u{e201}|【|null|-1|1e999|18446744073709551616|../|> |{\"a\":[|\
    password=|Bearer |://|@|-----BEGIN PRIVATE KEY-----";
const MAX_REPEATED_BYTES: usize = 200_000;

fn piece(random: &mut Rng) -> &'static str {
    PIECES.split('|').nth(random.usize(..PIECES.split('|').count())).unwrap_or_default()
}

/// Cuts, repeats, overwrites or inserts in a few places.
pub fn bytes(bytes: &mut Vec<u8>, random: &mut Rng) {
    for _ in 0..random.usize(1..4) {
        let start = random.usize(..=bytes.len());
        let end = bytes.len().min(start + random.usize(..12));
        let new = match random.u16(..400) {
            // Long runs find depth limits and work that grows with the square.
            0 => piece(random).repeat(random.usize(..MAX_REPEATED_BYTES / 30)).into(),
            1 => bytes[start..end].repeat(random.usize(..MAX_REPEATED_BYTES / 12)),
            2..20 => return bytes.truncate(start),
            20..80 => Vec::new(),
            80..120 => bytes[start..end].repeat(2),
            120..180 => (start..end).map(|_| [0, 0xff, random.u8(..)][random.usize(..3)]).collect(),
            180..240 => {
                let from = random.usize(..=bytes.len());
                bytes[from..bytes.len().min(from + random.usize(..60))].to_vec()
            }
            _ => piece(random).into(),
        };
        bytes.splice(start..end, new);
    }
}

/// Changes one place in `value`, and leaves it JSON. It may graft on a part of `donor`.
pub fn json(value: &mut Value, donor: &Value, random: &mut Rng) {
    let place = somewhere(value, random);
    match (random.u8(..8), place) {
        (0, Value::Object(fields)) if !fields.is_empty() => {
            let key = fields.keys().nth(random.usize(..fields.len())).cloned();
            key.and_then(|key| fields.remove(&key));
        }
        (0, Value::Array(items)) => random.shuffle(items),
        (1, Value::Array(items)) if (1..50).contains(&items.len()) => {
            let copies = if random.u8(..50) == 0 { 300 } else { 1 };
            items.extend(vec![items[random.usize(..items.len())].clone(); copies]);
        }
        (0..4, Value::String(text)) => {
            let mut spoilt = text.clone().into_bytes();
            bytes(&mut spoilt, random);
            *text = String::from_utf8_lossy(&spoilt).into_owned();
        }
        (1..3, Value::Object(fields)) => {
            let graft = somewhere(&mut donor.clone(), random).take();
            fields.extend(graft.as_object().cloned().unwrap_or_default());
        }
        (4 | 5, place) => *place = somewhere(&mut donor.clone(), random).take(),
        (_, place) => {
            let odd = json!([null, true, 0, 1, -1, u64::MAX, i64::MIN, 1e300, "", [], {}, [place]]);
            *place = odd[random.usize(..12)].clone();
        }
    }
}

fn somewhere<'a>(value: &'a mut Value, random: &mut Rng) -> &'a mut Value {
    let count = value.as_array().map(Vec::len).or(value.as_object().map(|it| it.len()));
    let Some(count) = count.filter(|count| *count > 0 && random.u8(..6) > 0) else { return value };
    let inner = match value {
        Value::Object(fields) => fields.values_mut().nth(random.usize(..count)),
        list => list.get_mut(random.usize(..count)),
    };
    somewhere(inner.expect("the index is in range"), random)
}

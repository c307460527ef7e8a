//! Ways to spoil an input that libFuzzer lacks: changes that leave it JSON, and long runs.

use std::collections::BTreeMap;

use fastrand::Rng;
use serde_json::{Value, json};

use crate::rows;

/// What parsers treat specially, separated by `|`.
const PIECES: &str = "\"|\\|{|}|[|]|,|:|/|.|-|=|#|?|'|`| |\n|\r\n|\t|\0|\\ud83d|\\u0000|\u{feff}|\
    \u{2028}|é|İ|界|😀|\u{e200}|\u{e201}|【|null|-1|1e999|18446744073709551616|../|> |{\"a\":[|\
    password=|Bearer |://|@|-----BEGIN PRIVATE KEY-----|$|\\$|*|&#27;|\x1b[";
const MAX_REPEATED_BYTES: usize = 200_000;

/// A longer input is slow to try, so few are made and none is passed on whole.
const USUAL_BYTES: usize = 6_000;

pub struct Mangler {
    /// The lines of the seeds.
    rows: Vec<Value>,
    /// What the seeds have under each key.
    values: BTreeMap<String, Vec<Value>>,
}

impl Mangler {
    pub fn new(seeds: &[Vec<u8>]) -> Self {
        let rows: Vec<_> = seeds.iter().filter_map(|seed| documents(seed)).flatten().collect();
        let mut values = BTreeMap::<_, Vec<_>>::new();
        for (key, value) in rows::objects(&rows).into_iter().flatten() {
            let known = values.entry(key.clone()).or_default();
            if !known.contains(value) {
                known.push(value.clone());
            }
        }
        Self { rows, values }
    }

    /// `None` leaves the change to libFuzzer, which knows what the parser compared the input with.
    pub fn mangle(&self, input: &[u8], random: &mut Rng) -> Option<Vec<u8>> {
        // A line that an earlier change has spoilt is left out.
        let rows = documents(input).unwrap_or_else(|| rows::parse(input));
        let is_json = !rows.is_empty() && !self.rows.is_empty();
        let rows = (is_json && random.u8(..4) > 0).then_some(rows);
        let mut mangled = match rows {
            Some(mut rows) => {
                self.change(&mut rows, random);
                rows::lines(&rows)
            }
            None if random.u8(..3) > 0 && input.len() < USUAL_BYTES => return None,
            None => {
                let mut mangled = input.to_vec();
                bytes(&mut mangled, random);
                mangled
            }
        };
        if input.len() > USUAL_BYTES || random.u8(..10) > 0 {
            mangled.truncate(USUAL_BYTES);
        }
        Some(mangled)
    }

    fn change(&self, rows: &mut Vec<Value>, random: &mut Rng) {
        let [at, other] = [(); 2].map(|()| random.usize(..rows.len()));
        let donor = &self.rows[random.usize(..self.rows.len())];
        match random.u8(..12) {
            0 | 1 => rows.insert(random.usize(..=rows.len()), donor.clone()),
            2 => drop(rows.remove(at)),
            3 => rows.swap(at, other),
            4..8 => self.set_field(&mut rows[at], random),
            _ => json(&mut rows[at], donor, random),
        }
    }

    /// Gives a field a value that it has in some seed, such as another kind or another's id.
    fn set_field(&self, row: &mut Value, random: &mut Rng) {
        let mut place = row;
        while random.bool() && inner(place).any(|it| it.is_object() || it.is_array()) {
            let inner: Vec<_> = inner(place).filter(|it| it.is_object() || it.is_array()).collect();
            place = random.choice(inner).expect("one was found");
        }
        let Some(fields) = place.as_object_mut() else { return };
        let own = random.choice(fields.keys()).filter(|_| random.u8(..4) > 0);
        let Some(key) = own.or_else(|| random.choice(self.values.keys())).cloned() else { return };
        if let Some(value) = self.values.get(&key).and_then(|values| random.choice(values)) {
            fields.insert(key, value.clone());
        }
    }
}

/// The input as a run of JSON values, if it is that.
fn documents(input: &[u8]) -> Option<Vec<Value>> {
    serde_json::Deserializer::from_slice(input).into_iter().map(Result::ok).collect()
}

fn inner(value: &mut Value) -> Box<dyn Iterator<Item = &mut Value> + '_> {
    match value {
        Value::Object(fields) => Box::new(fields.values_mut()),
        other => Box::new(other.as_array_mut().into_iter().flatten()),
    }
}

fn piece(random: &mut Rng) -> &'static str {
    PIECES.split('|').nth(random.usize(..PIECES.split('|').count())).unwrap_or_default()
}

/// Cuts, repeats, overwrites or inserts in a few places.
fn bytes(bytes: &mut Vec<u8>, random: &mut Rng) {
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
fn json(value: &mut Value, donor: &Value, random: &mut Rng) {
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

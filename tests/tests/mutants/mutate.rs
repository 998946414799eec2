//! Changes a model field by field, so that most mutants get past the decoder.

use fastrand::Rng;
use prost::encoding::{WireType, decode_key, decode_varint, encode_key, encode_varint};

/// Protobuf without its schema: whatever parses as a message counts as one.
#[derive(Clone)]
pub struct Field {
    tag: u32,
    value: Value,
}

#[derive(Clone)]
enum Value {
    Varint(u64),
    Fixed(WireType, Vec<u8>),
    Bytes(Vec<u8>),
    Message(Vec<Field>),
}

pub fn parse(mut bytes: &[u8]) -> Option<Vec<Field>> {
    let mut fields = Vec::new();
    while !bytes.is_empty() {
        let (tag, wire_type) = decode_key(&mut bytes).ok()?;
        let value = match wire_type {
            WireType::Varint => Value::Varint(decode_varint(&mut bytes).ok()?),
            WireType::ThirtyTwoBit => Value::Fixed(wire_type, bytes.split_off(..4)?.into()),
            WireType::SixtyFourBit => Value::Fixed(wire_type, bytes.split_off(..8)?.into()),
            WireType::LengthDelimited => {
                let len = decode_varint(&mut bytes).ok()?.try_into().ok()?;
                let inner = bytes.split_off(..len)?;
                let is_name = inner.iter().all(u8::is_ascii_graphic);
                parse(inner)
                    .filter(|_| !is_name)
                    .map_or_else(|| Value::Bytes(inner.into()), Value::Message)
            }
            _ => return None,
        };
        fields.push(Field { tag, value });
    }
    Some(fields)
}

pub fn encode(fields: &[Field]) -> Vec<u8> {
    let mut out = Vec::new();
    for Field { tag, value } in fields {
        let mut put = |wire_type, number: Option<u64>, bytes: &[u8]| {
            encode_key(*tag, wire_type, &mut out);
            number.into_iter().for_each(|number| encode_varint(number, &mut out));
            out.extend(bytes);
        };
        match value {
            Value::Varint(number) => put(WireType::Varint, Some(*number), &[]),
            Value::Fixed(wire_type, bytes) => put(*wire_type, None, bytes),
            Value::Bytes(bytes) => put(WireType::LengthDelimited, Some(bytes.len() as u64), bytes),
            Value::Message(fields) => {
                let bytes = encode(fields);
                put(WireType::LengthDelimited, Some(bytes.len() as u64), &bytes);
            }
        }
    }
    out
}

fn awkward_number(rng: &mut Rng) -> i64 {
    let edges = [i64::MAX, i64::MIN, i64::MAX - 1, i64::MIN + 1, i32::MAX.into(), i32::MIN.into()];
    match rng.u8(..4) {
        0 => edges[rng.usize(..edges.len())],
        1 => 1 << rng.u32(..63),
        2 => rng.i64(0..30),
        _ => rng.i64(-3..4),
    }
}

/// Changes one field, at any depth. `donors` are messages of the same type, whose fields it may
/// take.
pub fn mutate(fields: &mut Vec<Field>, donors: &[&[Field]], rng: &mut Rng) {
    let weight =
        |field: &Field| if let Value::Message(inner) = &field.value { 1 + inner.len() } else { 1 };
    let weighted =
        fields.iter().enumerate().flat_map(|(at, field)| std::iter::repeat_n(at, weight(field)));
    let Some(at) = rng.choice(Vec::from_iter(weighted)) else { return };
    let tag = fields[at].tag;
    let kin = donors.iter().copied().flatten().chain(&*fields).filter(|field| field.tag == tag);
    let kin = Vec::from_iter(kin);
    let kin = [(); 3].map(|()| kin[rng.usize(..kin.len())].clone());
    match (&mut fields[at].value, rng.u8(..20)) {
        (_, 0) => drop(fields.remove(at)),
        (_, 1) => fields.insert(at, kin[0].clone()),
        (_, 2) if rng.bool() => {
            fields.extend(rng.choice(donors).and_then(|donor| rng.choice(*donor)).cloned())
        }
        (_, 2) => fields[at] = kin[0].clone(),
        (Value::Message(inner), _) => {
            let messages = kin.iter().filter_map(|field| match &field.value {
                Value::Message(fields) => Some(&fields[..]),
                _ => None,
            });
            mutate(inner, &Vec::from_iter(messages), rng);
        }
        (Value::Varint(number), _) => *number = awkward_number(rng) as u64,
        (Value::Fixed(_, bytes), _) => {
            let float = [0.0, -1.0, f32::NAN, f32::INFINITY, f32::MAX, 1e-45][rng.usize(..6)];
            *bytes = float.to_le_bytes().into();
        }
        (Value::Bytes(bytes), 3..) if bytes.len() >= 8 && bytes.contains(&0) => {
            let word = rng.usize(..bytes.len() / 8);
            bytes.as_chunks_mut().0[word] = awkward_number(rng).to_le_bytes();
        }
        (Value::Bytes(bytes), 3..6) => {
            bytes.truncate(rng.usize(..=bytes.len()));
            // As a packed list, this is one more number.
            rng.bool().then(|| encode_varint(awkward_number(rng) as u64, bytes));
        }
        (Value::Bytes(_), _) => fields[at] = kin[0].clone(),
    }
}

/// What a bad disk or a bad download does.
pub fn corrupt(bytes: &mut Vec<u8>, rng: &mut Rng) {
    let at = rng.usize(..=bytes.len());
    match rng.u8(..4) {
        0 => bytes.truncate(at),
        1 => bytes.insert(at, rng.u8(..)),
        _ => bytes.iter_mut().skip(at).take(1).for_each(|byte| *byte ^= 1 << rng.u8(..8)),
    }
}

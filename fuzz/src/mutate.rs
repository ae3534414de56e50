//! Mutations that keep an input well-formed, so that they get past the syntax to what the numbers mean.

use std::ops::Range;

use fastrand::Rng;
use prost::encoding::{WireType, decode_key, decode_varint, encode_key, encode_varint};

/// `None` for an input that is neither a protobuf nor text.
pub fn mutate_structure(input: &[u8], seed: u32) -> Option<Vec<u8>> {
    let rng = &mut Rng::with_seed(seed.into());
    // A bundle starts as text, and a protobuf may hold much text further on.
    let start = &input[..input.len().min(64)];
    let is_text = start.iter().all(|byte| byte.is_ascii_graphic() || byte.is_ascii_whitespace());
    if is_text { mutate_text(input, rng) } else { mutate_message(input, rng) }
}

fn awkward_number(rng: &mut Rng) -> i64 {
    match rng.u8(..4) {
        0 | 1 => rng.i64(-4..9),
        2 => rng.choice([i64::MAX, i64::MIN, i32::MAX.into(), i32::MIN.into(), u32::MAX.into()]).unwrap(),
        _ => (1 << rng.u32(4..63)) * rng.choice([1, 1, -1]).unwrap(),
    }
}

/// The longest runs of wanted bytes.
fn runs(text: &[u8], is_wanted: impl Fn(u8) -> bool) -> Vec<Range<usize>> {
    let mut end = 0;
    let groups = text.chunk_by(|&a, &b| is_wanted(a) == is_wanted(b)).map(|group| {
        end += group.len();
        end - group.len()..end
    });
    groups.filter(|range| is_wanted(text[range.start])).collect()
}

/// Replaces a number, at one place or at all, or puts one word or line in the place of another.
fn mutate_text(text: &[u8], rng: &mut Rng) -> Option<Vec<u8>> {
    let kind = rng.u8(..6);
    let parts = match kind {
        0..4 => runs(text, |byte| byte.is_ascii_digit()),
        4 => runs(text, |byte| byte.is_ascii_alphanumeric() || b"_%".contains(&byte)),
        _ => runs(text, |byte| byte != b'\n'),
    };
    let (chosen, other) = (rng.choice(&parts)?, rng.choice(&parts)?);
    let new = if kind < 4 { awkward_number(rng).to_string().into_bytes() } else { text[other.clone()].to_vec() };
    let is_replaced =
        |part: &&Range<usize>| *part == chosen || kind < 2 && text[(*part).clone()] == text[chosen.clone()];
    let (mut mutated, mut end) = (Vec::new(), 0);
    for part in parts.iter().filter(is_replaced) {
        mutated.extend([&text[end..part.start], &new].concat());
        end = part.end;
    }
    Some([&mutated, &text[end..]].concat())
}

/// The number, the type and the bytes of each field, without their length.
fn fields(mut message: &[u8]) -> Option<Vec<(u32, WireType, Vec<u8>)>> {
    let mut fields = Vec::new();
    while !message.is_empty() {
        let (number, kind) = decode_key(&mut message).ok()?;
        let length = match kind {
            WireType::Varint => message.iter().position(|byte| byte & 0x80 == 0)? + 1,
            WireType::LengthDelimited => decode_varint(&mut message).ok()? as usize,
            WireType::ThirtyTwoBit => 4,
            WireType::SixtyFourBit => 8,
            WireType::StartGroup | WireType::EndGroup => return None,
        };
        fields.push((number, kind, message.split_off(..length)?.to_vec()));
    }
    Some(fields)
}

/// Drops, repeats or changes one field at any depth, without knowing the schema.
fn mutate_message(message: &[u8], rng: &mut Rng) -> Option<Vec<u8>> {
    let mut fields = fields(message).filter(|fields| !fields.is_empty())?;
    // Of two, the larger is taken, as that is where the graph is.
    let chosen = [(); 2].map(|()| rng.usize(..fields.len())).into_iter().max_by_key(|&at| fields[at].2.len())?;
    let (_, kind, bytes) = &mut fields[chosen];
    match (rng.u8(..24), *kind) {
        (0, _) => drop(fields.remove(chosen)),
        (1, _) => fields.insert(chosen, fields[chosen].clone()),
        (_, WireType::Varint) => {
            bytes.clear();
            encode_varint(awkward_number(rng) as u64, bytes);
        }
        _ => *bytes = mutate_message(bytes, rng).or_else(|| mutate_numbers(bytes, rng))?,
    }
    let mut mutated = Vec::new();
    for (number, kind, bytes) in fields {
        encode_key(number, kind, &mut mutated);
        if kind == WireType::LengthDelimited {
            encode_varint(bytes.len() as u64, &mut mutated);
        }
        mutated.extend(bytes);
    }
    Some(mutated)
}

/// Changes one of some little-endian integers, or one of some varints.
fn mutate_numbers(bytes: &[u8], rng: &mut Rng) -> Option<Vec<u8>> {
    let width = rng.choice([1, 4, 8].into_iter().filter(|&width| bytes.len() % width == 0).collect::<Vec<_>>())?;
    let (start, number) = (rng.choice(0..bytes.len() / width)? * width, awkward_number(rng));
    let mut new = Vec::new();
    if width == 1 {
        encode_varint(number as u64, &mut new)
    } else {
        new.extend(&number.to_le_bytes()[..width])
    }
    Some([&bytes[..start], &new, &bytes[start + width..]].concat())
}

//! Undoing backslash, percent and HTML escapes, so that one search finds a secret however it was escaped.

/// The text with one layer of escapes undone. `None` if it has no escape.
pub fn unescape(text: &[u8]) -> Option<Vec<u8>> {
    memchr::memchr3(b'\\', b'%', b'&', text)?;
    let mut plain = Vec::with_capacity(text.len());
    for_each_unit(text, |_, bytes| plain.extend_from_slice(bytes));
    (plain.len() < text.len()).then_some(plain)
}

/// For each byte of [`unescape`]'s result, and for its end, the offset in `text` that it came from.
pub fn source_offsets(text: &[u8]) -> Vec<u32> {
    let mut offsets = Vec::with_capacity(text.len() + 1);
    for_each_unit(text, |at, bytes| offsets.extend(std::iter::repeat_n(at as u32, bytes.len())));
    offsets.push(text.len() as u32);
    offsets
}

/// Calls `visit` with the offset and the meaning of each escape, and of each byte outside one.
fn for_each_unit(text: &[u8], mut visit: impl FnMut(usize, &[u8])) {
    let mut at = 0;
    while at < text.len() {
        let rest = &text[at..];
        let escape = match rest[0] {
            b'\\' => backslash_escape(rest),
            b'%' => hex(rest.get(1..3)).map(|byte| (3, Decoded::Byte(byte as u8))),
            b'&' => html_entity(rest),
            _ => None,
        };
        let (length, meaning) = escape.unwrap_or((1, Decoded::Byte(rest[0])));
        match meaning {
            Decoded::Byte(byte) => visit(at, &[byte]),
            Decoded::Character(character) => visit(at, character.encode_utf8(&mut [0; 4]).as_bytes()),
        }
        at += length;
    }
}

enum Decoded {
    Byte(u8),
    Character(char),
}

fn hex(digits: Option<&[u8]>) -> Option<u32> {
    digits?.iter().try_fold(0, |number, digit| Some(number * 16 + char::from(*digit).to_digit(16)?))
}

fn backslash_escape(text: &[u8]) -> Option<(usize, Decoded)> {
    let control = |byte| Some((2, Decoded::Byte(byte)));
    match *text.get(1)? {
        b'n' => control(b'\n'),
        b'r' => control(b'\r'),
        b't' => control(b'\t'),
        b'x' => Some((4, Decoded::Byte(hex(text.get(2..4))? as u8))),
        b'u' => {
            let first = hex(text.get(2..6))?;
            if let Some(character) = char::from_u32(first) {
                return Some((6, Decoded::Character(character)));
            }
            let pair = [first as u16, hex(text.get(8..12))? as u16];
            Some((12, Decoded::Character(char::decode_utf16(pair).next()?.ok()?)))
        }
        other if other.is_ascii_punctuation() => control(other),
        _ => None,
    }
}

fn html_entity(text: &[u8]) -> Option<(usize, Decoded)> {
    let end = text.iter().take(10).position(|byte| *byte == b';')?;
    let character = match &text[1..end] {
        b"amp" => '&',
        b"lt" => '<',
        b"gt" => '>',
        b"quot" => '"',
        b"apos" => '\'',
        [b'#', b'x' | b'X', digits @ ..] => char::from_u32(hex(Some(digits))?)?,
        [b'#', digits @ ..] => char::from_u32(std::str::from_utf8(digits).ok()?.parse().ok()?)?,
        _ => return None,
    };
    Some((end + 1, Decoded::Character(character)))
}

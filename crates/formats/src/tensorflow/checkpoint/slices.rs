//! Tensors that are stored in pieces, as partitioned variables are.

use litesmith_tensor::Constant;

use crate::tensorflow::proto::TensorSliceProto;

/// The key of a piece: a zero, the name, the rank and each extent, in an encoding that sorts as its values do.
pub fn key(name: &str, slice: &TensorSliceProto) -> Vec<u8> {
    let mut key = vec![0];
    for byte in name.bytes() {
        key.push(byte);
        key.extend((byte == 0).then_some(0xff));
    }
    key.extend([0, 1]);
    let rank = slice.extent.len().to_be_bytes();
    let significant = &rank[rank.iter().take_while(|&&byte| byte == 0).count()..];
    key.push(significant.len() as u8);
    key.extend(significant);
    for extent in &slice.extent {
        push_signed(extent.start, &mut key);
        push_signed(extent.length.unwrap_or(-1), &mut key);
    }
    key
}

/// Big-endian, with as many leading bits flipped as there are bytes.
fn push_signed(value: i64, key: &mut Vec<u8>) {
    let magnitude_bits = 64 - (if value < 0 { !value } else { value }).leading_zeros() as usize;
    let length = magnitude_bits / 7 + 1;
    let header = ((1i128 << length) - 1) << (7 * length);
    key.extend(&(i128::from(value) ^ header).to_be_bytes()[16 - length..]);
}

/// Joins pieces, each with its start, that tile `shape` as a grid. `None` if they do not.
pub fn assemble(shape: &[usize], mut pieces: Vec<(Vec<i64>, Constant)>) -> Option<Constant> {
    if pieces.iter().any(|(start, piece)| start.len() != shape.len() || piece.shape().len() != shape.len()) {
        return None;
    }
    pieces.sort_by(|a, b| a.0.cmp(&b.0));
    for axis in (0..shape.len()).rev() {
        let rows = pieces.chunk_by(|a, b| a.0[..axis] == b.0[..axis]);
        pieces = rows.map(|row| Some((row[0].0.clone(), join(row, axis)?))).collect::<Option<_>>()?;
    }
    pieces.pop().map(|(_, whole)| whole).filter(|whole| pieces.is_empty() && whole.shape() == shape)
}

fn join(row: &[(Vec<i64>, Constant)], axis: usize) -> Option<Constant> {
    let first = &row[0].1;
    let mut end = 0;
    for (start, piece) in row {
        let mut sizes = piece.shape().iter().zip(first.shape()).enumerate();
        if start[axis] != end || piece.dtype() != first.dtype() || !sizes.all(|(i, (a, b))| i == axis || a == b) {
            return None;
        }
        end = end.checked_add(piece.shape()[axis] as i64)?;
    }
    let parts: Vec<Constant> = row.iter().map(|(_, piece)| piece.clone()).collect();
    Some(if parts.len() == 1 { first.clone() } else { Constant::concat(&parts, axis) })
}

#[cfg(test)]
mod tests {
    use litesmith_tensor::Tensor;

    use super::*;

    #[test]
    fn signed_numbers_keep_their_order() {
        let encode = |value| {
            let mut key = Vec::new();
            push_signed(value, &mut key);
            key
        };
        assert_eq!([encode(-1), encode(63), encode(64)], [vec![0x7f], vec![0xbf], vec![0xc0, 0x40]]);
        assert!([i64::MIN, -9000, -65, -64, 0, 8191, 8192, i64::MAX].map(encode).is_sorted());
    }

    #[test]
    fn a_grid_is_joined_and_a_gap_is_refused() {
        let cell = |row: i64, column: i64| (vec![row, column], Tensor::new([1, 1], vec![2 * row + column]).into());
        let whole = assemble(&[2, 2], vec![cell(1, 1), cell(0, 0), cell(1, 0), cell(0, 1)]).unwrap();
        assert_eq!(whole.values().unwrap().to_i64s(), [0, 1, 2, 3]);
        assert_eq!(assemble(&[2, 2], vec![cell(0, 0), cell(0, 1), cell(1, 1)]), None);
    }
}

//! Random chains of lazy steps must give what the same steps give on tensors, however they are read.

use std::sync::Mutex;

use fastrand::Rng;

use super::*;

fn stored(tensor: &Tensor, checksum: u32) -> Constant {
    // One byte of padding makes the elements unaligned.
    let bytes = Bytes::from([&[0], tensor.bytes()].concat()).slice(1..);
    Constant::stored(tensor.dtype(), tensor.shape().to_vec(), bytes, Some((checksum, "`w`".into()))).unwrap()
}

fn source(rng: &mut Rng, shape: &[usize]) -> (Constant, Tensor) {
    let values = (0..shape.iter().product()).map(|_| f32::from(rng.i8(..))).collect();
    let tensor = Tensor::new(shape, values);
    (stored(&tensor, crc32c::crc32c(tensor.bytes())), tensor)
}

/// A random shape with `count` elements.
fn factored(rng: &mut Rng, mut count: usize) -> Vec<usize> {
    let mut shape = Vec::new();
    for _ in 0..rng.usize(0..4) {
        let size = rng.choice((1..=count.min(40)).filter(|size| count.is_multiple_of(*size)).collect::<Vec<_>>());
        shape.push(size.unwrap_or(1));
        count /= size.unwrap_or(1);
    }
    shape.insert(rng.usize(..=shape.len()), count);
    shape
}

fn random_step(rng: &mut Rng, (lazy, eager): (Constant, Tensor)) -> (Constant, Tensor) {
    let (shape, axis) = (eager.shape(), rng.usize(..eager.rank()));
    match rng.u8(..8) {
        0 | 1 => {
            let shape = factored(rng, eager.len());
            (lazy.reshaped(shape.clone()), eager.reshaped(shape))
        }
        2 => {
            let start: Vec<_> = shape.iter().map(|&size| rng.usize(..=size / 3)).collect();
            let sizes: Vec<_> =
                shape.iter().zip(&start).map(|(size, start)| size - start - rng.usize(..=size / 4)).collect();
            (lazy.sliced(&start, &sizes), eager.sliced(&start, &sizes))
        }
        3 => {
            let other = source(rng, shape);
            let other = (other.0.cast(eager.dtype()), other.1.cast(eager.dtype()));
            (Constant::concat(&[lazy, other.0], axis), Tensor::concat(&[&eager, &other.1], axis))
        }
        4 => {
            let factors: Vec<f32> = (0..shape[axis]).map(|_| rng.f32()).collect();
            let run: usize = shape[axis + 1..].iter().product();
            let values = eager.cast(DType::F32).into_vec::<f32>().into_iter().enumerate();
            let scaled = values.map(|(index, value)| value * factors[index / run % factors.len()]).collect();
            (lazy.cast(DType::F32).scaled(axis, &factors), Tensor::new(shape, scaled))
        }
        5 => {
            let to = rng.choice([DType::F16, DType::I8, DType::F64, DType::C128, DType::Bool]).unwrap();
            (lazy.cast(to), eager.cast(to))
        }
        _ => {
            let mut permutation: Vec<_> = (0..shape.len()).collect();
            rng.shuffle(&mut permutation);
            (lazy.permuted(&permutation), eager.permuted(&permutation))
        }
    }
}

fn assert_reads_agree(lazy: &Constant, eager: &Tensor) {
    assert_eq!(&lazy.values().unwrap(), eager, "{lazy:?}");
    assert_eq!(lazy.sample(), Constant::from(eager.clone()).sample());
    assert_eq!(lazy.has_contents_of(&eager.clone().into()), Ok(true));
    for alignment in [1, 32] {
        let bands = bands_of(lazy, alignment);
        let mut end = 0;
        for (start, bytes) in &bands {
            assert!(*start == end && start.is_multiple_of(alignment), "{lazy:?}");
            end += bytes.len() / eager.dtype().size();
        }
        assert!(bands.into_iter().flat_map(|band| band.1).eq(eager.bytes().iter().copied()), "{lazy:?}");
    }
}

fn bands_of(constant: &Constant, alignment: usize) -> Vec<(usize, Vec<u8>)> {
    let bands = Mutex::new(Vec::new());
    let collect = |start: usize, bytes: &[u8]| {
        bands.lock().unwrap().push((start, bytes.to_vec()));
        Ok::<_, DataError>(())
    };
    constant.for_each_band(alignment, &collect).unwrap();
    let mut bands = bands.into_inner().unwrap();
    bands.sort();
    bands
}

#[test]
fn a_large_transposed_matrix_comes_in_slabs_even_when_scaled_in_blocks() {
    let (lazy, eager) = source(&mut Rng::with_seed(2), &[96, 40]);
    let in_blocks = lazy.permuted(&[1, 0]).reshaped([120, 32]).scaled(0, &[1.0; 120]).rounded(DType::I8);
    assert_eq!(bands_of(&in_blocks, 32).len(), 3 * 40);
    assert_reads_agree(&in_blocks, &eager.permuted(&[1, 0]).reshaped([120, 32]).cast(DType::I8));
}

#[test]
fn one_element_tells_contents_apart() {
    let zeros = Constant::splat(&Tensor::scalar(0i32), [4]);
    assert_eq!(zeros.has_contents_of(&Tensor::vector([0, 0, 1, 0]).into()), Ok(false));
    assert_eq!(zeros.has_contents_of(&zeros.cast(DType::F32)), Ok(false));
}

#[test]
fn rounding_saturates_and_ties_go_to_the_even() {
    let floats = Constant::from(Tensor::vector([-300f32, -8.6, -2.5, 0.4, 1.5, 7.6, 127.6]));
    for (dtype, expected) in [(DType::I8, [-128, -9, -2, 0, 2, 8, 127]), (DType::I4, [-8, -8, -2, 0, 2, 7, 7])] {
        assert_reads_agree(&floats.rounded(dtype), &Tensor::from_i64s(dtype, [7], &expected));
    }
}

#[test]
fn hexadecimal_digits_of_either_case_are_read_and_others_refused() {
    let hex = |digits: &'static str| Constant::hex(DType::U16, vec![2], digits.into());
    assert_reads_agree(&hex("0fA19bFe").unwrap(), &Tensor::vector([0xa10f_u16, 0xfe9b]));
    let square = Constant::hex(DType::U8, vec![2, 2], "01020304".into()).unwrap();
    assert_reads_agree(&square.permuted(&[1, 0]), &Tensor::new([2, 2], vec![1u8, 3, 2, 4]));
    assert_eq!([hex("0fA19bFg"), hex("0fA19b")], [None, None]);
}

#[test]
fn lazy_steps_equal_eager_ones() {
    let mut rng = Rng::with_seed(1);
    for round in 0..300 {
        // A few are large enough for several bands.
        let count = if round % 50 == 0 { 17 * 9 * 32 * 30 } else { rng.choice([1, 24, 360, 17 * 9 * 8]).unwrap() };
        let shape = factored(&mut rng, count);
        let mut pair = source(&mut rng, &shape);
        for _ in 0..rng.usize(1..6) {
            pair = random_step(&mut rng, pair);
        }
        assert_reads_agree(&pair.0, &pair.1);
    }
}

#[test]
fn a_wrong_checksum_fails_every_kind_of_read() {
    for count in [4, 3 << 20] {
        let tensor = Tensor::zeros(DType::F32, [2, count / 2]);
        let checksum = crc32c::crc32c(tensor.bytes());
        assert_eq!(stored(&tensor, checksum).sliced(&[0, 0], &[1, 1]).values(), Ok(Tensor::zeros(DType::F32, [1, 1])));

        let damaged = stored(&tensor, checksum ^ 1).permuted(&[1, 0]);
        let expected = DataError("the checksum of `w` does not match, so the file is damaged".into());
        assert_eq!(damaged.values(), Err(expected.clone()));
        assert_eq!(damaged.for_each_band(1, &|_, _| Ok(())), Err(expected));
    }
}

#[test]
fn packed_integers_keep_their_signs() {
    let packed = |dtype, count| Constant::packed(dtype, vec![count], Bytes::from_static(&[0x9f, 0x07]));
    assert_eq!(packed(DType::I4, 3).unwrap().values().unwrap().to_i64s(), [-1, -7, 7]);
    assert_eq!(packed(DType::U4, 4).unwrap().values().unwrap().to_i64s(), [15, 9, 7, 0]);
    assert_eq!(packed(DType::I2, 6).unwrap().values().unwrap().to_i64s(), [-1, -1, 1, -2, -1, 1]);
    assert_eq!(packed(DType::I4, 5), None);
    let square = packed(DType::I4, 4).unwrap().reshaped([2, 2]).permuted(&[1, 0]);
    assert_reads_agree(&square, &Tensor::from_i64s(DType::I4, [2, 2], &[-1, 7, -7, 0]));
}

#[test]
fn released_pages_read_as_before() {
    use std::io::Write;

    let tensor = Tensor::vector((0..1 << 18).collect::<Vec<i32>>());
    let mut file = tempfile::tempfile().unwrap();
    file.write_all(tensor.bytes()).unwrap();
    let constant = Constant::stored(DType::I32, vec![1 << 18], crate::map(&file).unwrap(), None).unwrap();
    assert_reads_agree(&constant, &tensor);
    crate::note_read(usize::MAX);
    assert_reads_agree(&constant, &tensor);
}

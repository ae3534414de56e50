use litesmith_tensor::Tensor;

/// Smaller buffers are as cheap to allocate.
const LEAST_KEPT: usize = 1 << 10;
const MOST_BUFFERS: usize = 16;

/// The memory of float tensors that are no longer needed. Using it again saves faulting in and clearing fresh pages.
#[derive(Default)]
pub struct Buffers(Vec<Vec<f32>>);

impl Buffers {
    /// Keeps the tensor's memory, if nothing else shares it.
    pub fn recycle(&mut self, tensor: Tensor) {
        if let Some(buffer) = tensor.try_into_vec::<f32>().ok().filter(|buffer| buffer.len() >= LEAST_KEPT) {
            if self.0.len() == MOST_BUFFERS {
                self.0.remove(0);
            }
            self.0.push(buffer);
        }
    }

    /// A float32 tensor, all of whose elements `fill` writes.
    pub(super) fn tensor(&mut self, shape: &[usize], fill: &mut dyn FnMut(&mut [f32])) -> Tensor {
        let len = shape.iter().product();
        // The latest is the likeliest to be in the cache. A much larger one is left for a result that needs it.
        let suitable = self.0.iter().rposition(|buffer| (len..=2 * len).contains(&buffer.capacity()));
        let mut buffer = suitable.map_or_else(|| vec![0.0; len], |index| self.0.remove(index));
        buffer.resize(len, 0.0);
        if len > 0 {
            fill(&mut buffer);
        }
        Tensor::new(shape, buffer)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn memory_is_used_again_unless_it_is_shared() {
        let mut buffers = Buffers::default();
        let first = buffers.tensor(&[LEAST_KEPT], &mut |out| out.fill(1.0));
        buffers.recycle(first.clone());
        let second = buffers.tensor(&[LEAST_KEPT], &mut |out| out.fill(2.0));
        assert_eq!(first.as_slice::<f32>()[0], 1.0);
        let address = second.bytes().as_ptr();
        buffers.recycle(second);
        assert_eq!(buffers.tensor(&[LEAST_KEPT - 1], &mut |_| {}).bytes().as_ptr(), address);
    }
}

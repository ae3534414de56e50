//! Elementary and special functions, element by element, to about the accuracy of float32.
//!
//! Each computes all of its pieces everywhere and selects among them, so a piece may give anything outside its range.

mod approximate;
mod bessel;
mod elementary;
mod error_function;
mod gamma;
mod incomplete;
mod integrals;
pub(crate) mod on_values;

pub use bessel::{Order, bessel_i, bessel_i_scaled, bessel_j, bessel_k, bessel_k_scaled, bessel_y};
pub use elementary::{acos, acosh, asin, asinh, atan, atanh, cosh, expm1, log_add_exp, log1p, sinh, tan};
pub use error_function::{erf, erfc, erfinv, ndtri};
pub use gamma::{digamma, lgamma, polygamma, zeta};
pub use incomplete::{betainc, igamma, igammac};
pub use integrals::{dawson, exponential_integral, fresnel_cos, fresnel_sin, spence};

//! FFTW, loaded at run time.

use std::ffi::{c_int, c_uint, c_void};
use std::ptr;

use fftsmith::Complex;
use libloading::Library;

use crate::Outcome;

const FORWARD: c_int = -1;
const MEASURE: c_uint = 0;

/// A pointer, the extents that it is embedded in, a stride, and the distance between transforms,
/// for the input and then for the output.
#[rustfmt::skip]
type PlanMany = unsafe extern "C" fn(
    c_int, *const c_int, c_int,
    *mut c_void, *const c_int, c_int, c_int,
    *mut c_void, *const c_int, c_int, c_int,
    c_int, c_uint,
) -> *mut c_void;
type Execute = unsafe extern "C" fn(*mut c_void, *mut c_void, *mut c_void);
type Destroy = unsafe extern "C" fn(*mut c_void);

/// A batch of forward transforms, planned with `FFTW_MEASURE` for one pair of arrays.
pub struct Fftw<T> {
    plan: *mut c_void,
    arrays: [*const [Complex<T>]; 2],
    execute: Execute,
    destroy: Destroy,
    _library: Library,
}

// SAFETY: FFTW lets any thread execute a plan, and `arrays` is only compared.
unsafe impl<T> Sync for Fftw<T> {}

impl<T: fftsmith::Float> Fftw<T> {
    /// Plans transforms of `n` points. Planning overwrites both arrays.
    pub fn new(n: usize, x: &mut [Complex<T>], y: &mut [Complex<T>]) -> Outcome<Self> {
        assert_eq!(x.len(), y.len());
        let suffix = if size_of::<T>() == 4 { "f" } else { "" };
        let symbol = |name: &str| format!("fftw{suffix}_{name}");
        let (batch, n) = (c_int::try_from(x.len() / n)?, c_int::try_from(n)?);
        let arrays = [ptr::from_ref(x), ptr::from_ref(y)];
        let [x, y] = [x, y].map(|array| array.as_mut_ptr().cast());
        let dense = ptr::null();
        // SAFETY: these are the signatures of `fftw3.h`, both arrays hold the batch in the library's
        // precision, and only one thread of this program plans.
        unsafe {
            let library = Library::new(format!("libfftw3{suffix}.so.3"))?;
            let plan_many = *library.get::<PlanMany>(symbol("plan_many_dft"))?;
            let (execute, destroy) =
                (*library.get(symbol("execute_dft"))?, *library.get(symbol("destroy_plan"))?);
            let plan = plan_many(1, &n, batch, x, dense, 1, n, y, dense, 1, n, FORWARD, MEASURE);
            if plan.is_null() {
                return Err("FFTW has no plan".into());
            }
            Ok(Self { plan, arrays, execute, destroy, _library: library })
        }
    }

    /// Runs on the arrays that were planned for.
    pub fn run(&self, x: &[Complex<T>], y: &mut [Complex<T>]) {
        assert_eq!([ptr::from_ref(x), ptr::from_ref(y)], self.arrays);
        // SAFETY: the plan is for these arrays, and a complex plan out of place keeps its input.
        unsafe { (self.execute)(self.plan, x.as_ptr().cast_mut().cast(), y.as_mut_ptr().cast()) }
    }
}

impl<T> Drop for Fftw<T> {
    fn drop(&mut self) {
        // SAFETY: the plan is ours, and the library is still loaded.
        unsafe { (self.destroy)(self.plan) }
    }
}

//! Programs as the cache and packs store them, with their long runs of bytes apart.

use std::convert::Infallible;
use std::sync::Arc;

use fftsmith_ir::{Binary, Program, Table};
use serde::{Deserialize, Deserializer, Serialize, Serializer};

/// A program with a `T` in place of each kernel's code and each given table.
#[derive(Serialize, Deserialize)]
pub(crate) struct Stored<T> {
    frame: Program<Binary>,
    code: Vec<T>,
    tables: Vec<T>,
}

impl<T> Stored<T> {
    pub(crate) fn split(program: &Program<Binary>, mut store: impl FnMut(Arc<[u8]>) -> T) -> Self {
        let mut frame = program.clone();
        let code = frame.kernels.iter_mut().map(|it| store(std::mem::take(&mut it.code))).collect();
        let tables = given(&mut frame).map(std::mem::take).map(store).collect();
        Self { frame, code, tables }
    }

    /// Whether every launch has its kernel, every kernel its code, and every table its bytes.
    pub(crate) fn is_whole(&self) -> bool {
        let Self { frame, code, tables } = self;
        code.len() == frame.kernels.len()
            && tables.len() == frame.tables.iter().filter_map(Table::given).count()
            && frame.launches.iter().all(|it| it.kernel < code.len())
    }

    pub(crate) fn join<E>(
        self,
        fetch: impl Fn(T) -> Result<Arc<[u8]>, E>,
    ) -> Result<Program<Binary>, E> {
        let Self { mut frame, code, tables } = self;
        for (kernel, code) in frame.kernels.iter_mut().zip(code) {
            kernel.code = fetch(code)?;
        }
        for (bytes, table) in given(&mut frame).zip(tables) {
            *bytes = fetch(table)?;
        }
        Ok(frame)
    }
}

fn given(program: &mut Program<Binary>) -> impl Iterator<Item = &mut Arc<[u8]>> {
    program.tables.iter_mut().filter_map(|table| match table {
        Table::Given(bytes) => Some(bytes),
        Table::Computed(_) => None,
    })
}

/// Bytes that are copied at once. Serde would take those of an `Arc` one at a time.
pub(crate) struct Bytes(pub(crate) Arc<[u8]>);

impl Serialize for Bytes {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_bytes(&self.0)
    }
}

impl<'de> Deserialize<'de> for Bytes {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        <&[u8]>::deserialize(deserializer).map(|bytes| Self(bytes.into()))
    }
}

/// A program in the cache.
#[derive(Clone, Serialize, Deserialize)]
#[serde(try_from = "Stored<Bytes>", into = "Stored<Bytes>")]
pub(super) struct Cached(pub(super) Arc<Program<Binary>>);

impl From<Cached> for Stored<Bytes> {
    fn from(Cached(program): Cached) -> Self {
        Self::split(&program, Bytes)
    }
}

impl TryFrom<Stored<Bytes>> for Cached {
    type Error = &'static str;

    fn try_from(stored: Stored<Bytes>) -> Result<Self, Self::Error> {
        if !stored.is_whole() {
            return Err("a kernel is missing");
        }
        let Ok(program) = stored.join(|Bytes(bytes)| Ok::<_, Infallible>(bytes));
        Ok(Self(Arc::new(program)))
    }
}

#[cfg(test)]
mod tests {
    use fftsmith_ir::{Expr, Launch};

    use super::*;

    #[test]
    fn a_cached_program_that_lacks_a_kernel_is_refused() {
        let (groups, workspace, arguments) = (Expr::Const(1), Expr::Const(0), Vec::new());
        let launches = vec![Launch { kernel: 0, groups, arguments, transforms_per_workgroup: 1 }];
        let program = Program { kernels: Vec::new(), launches, tables: Vec::new(), workspace };
        assert!(Cached::try_from(Stored::split(&program, Bytes)).is_err());
    }
}

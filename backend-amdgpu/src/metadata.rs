//! Reads the MessagePack note that describes a code object's kernel.

use fftsmith_ir::Resources;
use object::read::elf::{ElfFile64, SectionHeader};
use object::{LittleEndian, Object};
use rmpv::Value;

use crate::{Error, unusable};

fn missing(what: &str) -> Error {
    unusable(format!("the metadata has no {what}"))
}

/// The first note of an object, linked or not.
pub(crate) fn read(object: &[u8]) -> Result<Value, Error> {
    let file = ElfFile64::<LittleEndian>::parse(object).map_err(unusable)?;
    let section = file.section_by_name(".note").ok_or_else(|| missing("section"))?;
    let notes = section.elf_section_header().notes(LittleEndian, object).map_err(unusable)?;
    let note = notes.into_iter().flatten().flatten().find(|note| note.name() == b"AMDGPU");
    let mut bytes = note.ok_or_else(|| missing("note"))?.desc();
    rmpv::decode::read_value(&mut bytes).map_err(unusable)
}

/// What the one kernel of an object uses.
pub(crate) fn resources(object: &[u8]) -> Result<Resources, Error> {
    let metadata = read(object)?;
    let number = |key: &str| {
        let number = metadata["amdhsa.kernels"][0][key].as_u64();
        number.and_then(|number| number.try_into().ok()).ok_or_else(|| missing(key))
    };
    Ok(Resources {
        vector_registers: number(".vgpr_count")?,
        scalar_registers: number(".sgpr_count")?,
        scratch_bytes: number(".private_segment_fixed_size")?,
    })
}

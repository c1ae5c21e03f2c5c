//! Places an object's constants after its code, so that the two run from any address.

use std::collections::HashMap;

use fftsmith_backend_llvm::Error;
use object::read::elf::ElfFile64;
use object::{
    Endianness, Object, ObjectSection, ObjectSymbol, RelocationKind, RelocationTarget, SectionKind,
};

fn unusable(cause: impl ToString) -> Error {
    Error::Output(cause.to_string())
}

/// The code of the object's one function, followed by its constants.
pub(crate) fn link(object: &[u8]) -> Result<Vec<u8>, Error> {
    let file = ElfFile64::<Endianness>::parse(object).map_err(unusable)?;
    let text = file.section_by_name(".text").ok_or_else(|| unusable("it has no code"))?;
    let mut image = text.data().map_err(unusable)?.to_vec();
    let mut starts = HashMap::from([(text.index(), 0)]);
    for section in file.sections().filter(|it| it.kind() == SectionKind::ReadOnlyData) {
        if section.relocations().next().is_some() {
            return Err(unusable("its constants hold addresses"));
        }
        image.resize(image.len().next_multiple_of(section.align().max(1) as usize), 0);
        starts.insert(section.index(), image.len() as i64);
        image.extend_from_slice(section.data().map_err(unusable)?);
    }
    for (place, relocation) in text.relocations() {
        let (
            RelocationTarget::Symbol(symbol),
            RelocationKind::Relative | RelocationKind::PltRelative,
            32,
        ) = (relocation.target(), relocation.kind(), relocation.size())
        else {
            return Err(unusable("its code holds an absolute address"));
        };
        let symbol = file.symbol_by_index(symbol).map_err(unusable)?;
        let Some(start) = symbol.section_index().and_then(|it| starts.get(&it)) else {
            return Err(unusable(format!("it needs `{}`", symbol.name().map_err(unusable)?)));
        };
        let distance = start + symbol.address() as i64 + relocation.addend() - place as i64;
        image[place as usize..][..4]
            .copy_from_slice(&i32::try_from(distance).map_err(unusable)?.to_le_bytes());
    }
    Ok(image)
}

//! The loader: segments, symbols and metadata of an HSA code object, version 5 or 6.

use std::ops::Range;

use object::elf::{self, FileHeader64, ProgramHeader64};
use object::read::elf::{ElfFile64, FileHeader, ProgramHeader};
use object::{LittleEndian as LE, Object, ObjectSymbol};
use rmpv::Value;

use crate::descriptor::Descriptor;
use crate::{Arch, Error};

const ELFOSABI_AMDGPU_HSA: u8 = 64;
const ABI_VERSIONS_5_AND_6: [u8; 2] = [3, 4];
const NT_AMDGPU_METADATA: u32 = 32;
/// Far beyond any real image or list of arguments, and small enough to allocate.
const MAX_BYTES: u64 = 1 << 30;

pub struct CodeObject {
    /// The segments, at their virtual addresses.
    pub image: Vec<u8>,
    pub kernels: Vec<KernelInfo>,
}

pub struct KernelInfo {
    pub name: String,
    pub descriptor: Descriptor,
    /// The kernel's instructions within the image.
    pub code: Range<usize>,
    pub arguments: Vec<Argument>,
    pub argument_bytes: usize,
    pub max_workgroup_size: u64,
    pub required_workgroup_size: Option<Vec<u64>>,
}

pub struct Argument {
    pub bytes: Range<usize>,
    /// For an argument that the runtime supplies, its kind without the prefix `hidden_`.
    pub hidden: Option<String>,
}

fn invalid(reason: impl ToString) -> Error {
    Error::InvalidImage(reason.to_string())
}

fn require(holds: bool, reason: &str) -> Result<(), Error> {
    if holds { Ok(()) } else { Err(invalid(reason)) }
}

impl CodeObject {
    pub fn parse(bytes: &[u8], arch: &Arch) -> Result<Self, Error> {
        let file = ElfFile64::<LE>::parse(bytes).map_err(invalid)?;
        check_header(file.elf_header(), arch)?;
        // AMD's loader crashes without this table.
        require(file.symbol_table().is_some(), "it has no .symtab")?;
        let relocated = file.dynamic_relocations().is_some_and(|mut all| all.next().is_some());
        require(!relocated, "dynamic relocations are not simulated")?;

        let (mut image, mut metadata) = (Vec::new(), None);
        for segment in file.elf_program_headers() {
            if segment.p_type(LE) == elf::PT_LOAD {
                map_segment(segment, bytes, &mut image)?;
            }
            for note in segment.notes(LE, bytes).map_err(invalid)?.into_iter().flatten() {
                let note = note.map_err(invalid)?;
                if note.name() == b"AMDGPU" && note.n_type(LE).0 == NT_AMDGPU_METADATA {
                    metadata = Some(rmpv::decode::read_value(&mut note.desc()).map_err(invalid)?);
                }
            }
        }
        let metadata = metadata.ok_or_else(|| invalid("it has no metadata note"))?;
        let kernels = entry(&metadata, "amdhsa.kernels", Value::as_array)?;
        let kernels = kernels.iter().map(|kernel| read_kernel(kernel, &file, &image, arch));
        Ok(CodeObject { kernels: kernels.collect::<Result<_, _>>()?, image })
    }
}

fn check_header(header: &FileHeader64<LE>, arch: &Arch) -> Result<(), Error> {
    let ident = header.e_ident();
    require(header.e_machine(LE) == elf::EM_AMDGPU, "it is not for an AMD GPU")?;
    require(ident.os_abi.0 == ELFOSABI_AMDGPU_HSA, "it is not for HSA")?;
    require(ABI_VERSIONS_5_AND_6.contains(&ident.abi_version), "its version is not 5 or 6")?;
    require(header.e_type(LE) == elf::ET_DYN, "it is not linked as a shared object")?;
    match header.e_flags(LE).0 {
        flags if arch.accepts(flags) => Ok(()),
        flags => Err(Error::WrongArch { flags, device: arch.target_id() }),
    }
}

fn map_segment(
    segment: &ProgramHeader64<LE>,
    file: &[u8],
    image: &mut Vec<u8>,
) -> Result<(), Error> {
    let data = segment.data(LE, file).map_err(|()| invalid("a segment lies outside the file"))?;
    let (start, size) = (segment.p_vaddr(LE), segment.p_memsz(LE));
    require(start >= image.len() as u64, "its segments do not ascend")?;
    let fits = start.saturating_add(size) <= MAX_BYTES && data.len() as u64 <= size;
    require(fits, "a segment has an impossible size")?;
    image.resize(start as usize, 0);
    image.extend(data);
    image.resize((start + size) as usize, 0);
    Ok(())
}

fn entry<'a, T>(
    map: &'a Value,
    key: &str,
    convert: fn(&'a Value) -> Option<T>,
) -> Result<T, Error> {
    convert(&map[key]).ok_or_else(|| invalid(format!("its metadata has no valid `{key}`")))
}

fn size(map: &Value, key: &str) -> Result<usize, Error> {
    entry(map, key, |value| value.as_u64().filter(|&size| size <= MAX_BYTES)).map(|n| n as usize)
}

fn read_kernel(
    metadata: &Value,
    file: &ElfFile64<LE>,
    image: &[u8],
    arch: &Arch,
) -> Result<KernelInfo, Error> {
    let name = entry(metadata, ".name", Value::as_str)?;
    let symbol = entry(metadata, ".symbol", Value::as_str)?;
    let bad = |reason: &str| invalid(format!("the descriptor `{symbol}`: {reason}"));
    let found = file.dynamic_symbols().find(|candidate| candidate.name() == Ok(symbol));
    let address = found.ok_or_else(|| bad("it is not in .dynsym"))?.address();
    let bytes = image.get(address as usize..).and_then(<[u8]>::first_chunk);
    let bytes = bytes.filter(|_| address.is_multiple_of(64));
    let bytes = bytes.ok_or_else(|| bad("it is misaligned, or outside the segments"))?;
    let descriptor = Descriptor::parse(bytes, arch).map_err(bad)?;

    let start = address.wrapping_add_signed(descriptor.entry_offset);
    let segment_end = (file.elf_program_headers().iter())
        .filter(|segment| segment.p_type(LE) == elf::PT_LOAD)
        .filter(|segment| segment.p_flags(LE).0 & elf::PF_X.0 != 0)
        .map(|segment| segment.p_vaddr(LE)..segment.p_vaddr(LE) + segment.p_memsz(LE))
        .find(|range| range.contains(&start) && start.is_multiple_of(256))
        .ok_or_else(|| bad("its entry is misaligned, or outside the executable segments"))?
        .end;
    let function = file.symbols().find(|symbol| symbol.address() == start && symbol.size() > 0);
    let end = function.map_or(segment_end, |f| start.saturating_add(f.size()).min(segment_end));

    let argument_bytes = size(metadata, ".kernarg_segment_size")?;
    let arguments = metadata[".args"].as_array().into_iter().flatten().map(|argument| {
        let offset = size(argument, ".offset")?;
        let bytes = offset..offset + size(argument, ".size")?;
        require(bytes.end <= argument_bytes, "an argument lies outside its segment")?;
        let kind = entry(argument, ".value_kind", Value::as_str)?;
        Ok(Argument { bytes, hidden: kind.strip_prefix("hidden_").map(String::from) })
    });
    Ok(KernelInfo {
        name: name.into(),
        descriptor,
        code: start as usize..end as usize,
        arguments: arguments.collect::<Result<_, Error>>()?,
        argument_bytes,
        max_workgroup_size: entry(metadata, ".max_flat_workgroup_size", Value::as_u64)?,
        required_workgroup_size: (metadata[".reqd_workgroup_size"].as_array())
            .map(|sizes| sizes.iter().filter_map(Value::as_u64).collect()),
    })
}

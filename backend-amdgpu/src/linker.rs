//! Links one relocatable object into the shared object that AMD's loader takes.
//!
//! The result has the shape that `ld.lld -shared` gives: a read-only segment with the metadata,
//! the dynamic symbols and the kernel descriptor, then the code, then the dynamic section. The
//! loader also reads the section headers and `.symtab`.

use object::read::elf::{ElfFile64, ElfSection64, Rela, SectionHeader as _};
use object::write::elf::{FileHeader, ProgramHeader, SectionHeader, Sym, Writer};
use object::{Endianness, LittleEndian as LE, Object, ObjectSection, ObjectSymbol, elf};
use object::{SectionIndex, SymbolIndex};

use crate::{Error, unusable};

const PAGE: u64 = 0x1000;
/// The symbol plus the addend, less the place, in 64 bits: the descriptor's distance to the code.
const R_AMDGPU_REL64: elf::RelocationType = elf::RelocationType(5);
const PROGRAM_HEADERS: u32 = 6;
const DYNAMIC_ENTRIES: usize = 7;

type File<'a> = ElfFile64<'a, LE>;

/// A section that passes from the object to the result.
struct Section<'a> {
    source: SectionIndex,
    index: u32,
    name: object::write::StringId,
    header: SectionHeader,
    data: std::borrow::Cow<'a, [u8]>,
}

impl<'a> Section<'a> {
    /// Gives the section the next index.
    fn take(file: &File<'a>, name: &'a str, writer: &mut Writer<'a>) -> Result<Self, Error> {
        let section: ElfSection64<LE> =
            file.section_by_name(name).ok_or_else(|| unusable(format!("it has no {name}")))?;
        Ok(Self {
            source: section.index(),
            index: writer.reserve_section_index().0,
            name: writer.add_section_name(name.as_bytes()),
            header: SectionHeader::from_raw(LE, section.elf_section_header()),
            data: section.data().map_err(unusable)?.into(),
        })
    }

    /// Drops all notes but the first. After assembly, LLVM adds metadata that lists no kernel.
    fn keep_first_note(&mut self) {
        let Some([name, description]) = self.data.as_chunks().0.first_chunk::<2>() else {
            return;
        };
        let padded = |size: &[u8; 4]| (u32::from_le_bytes(*size) as usize).next_multiple_of(4);
        let size = size_of::<elf::NoteHeader64<LE>>() + padded(name) + padded(description);
        self.data.to_mut().truncate(size);
        self.header.sh_size = self.data.len() as u64;
    }

    /// Gives the section the next bytes of the file. Each segment is shifted by one more page than
    /// the last, so that they share no page in memory and need no padding in the file.
    fn place(&mut self, segment: u64, writer: &mut Writer) {
        self.header.sh_offset = writer.reserve(self.header.sh_size, self.header.sh_addralign);
        self.header.sh_addr = self.header.sh_offset + segment * PAGE;
    }

    fn write(&self, writer: &mut Writer) {
        writer.pad_until(self.header.sh_offset);
        writer.write(&self.data);
    }

    fn write_header(&self, writer: &mut Writer) {
        let sh_name = writer.section_name_offset(Some(self.name));
        writer.write_section_header(&SectionHeader { sh_name, ..self.header });
    }

    /// The offset, the address and the size.
    fn span(&self) -> [u64; 3] {
        [self.header.sh_offset, self.header.sh_addr, self.header.sh_size]
    }
}

/// The shared object for a relocatable one that refers to nothing outside itself.
pub(crate) fn link(object: &[u8]) -> Result<Vec<u8>, Error> {
    let file = File::parse(object).map_err(unusable)?;
    let mut output = Vec::new();
    let mut writer = Writer::new(Endianness::Little, true, &mut output);

    writer.reserve_null_section_index();
    let mut note = Section::take(&file, ".note", &mut writer)?;
    note.keep_first_note();
    writer.reserve_dynsym_section_index();
    writer.reserve_gnu_hash_section_index();
    writer.reserve_hash_section_index();
    writer.reserve_dynstr_section_index();
    let mut rodata = Section::take(&file, ".rodata", &mut writer)?;
    let mut text = Section::take(&file, ".text", &mut writer)?;
    writer.reserve_dynamic_section_index();
    writer.reserve_symtab_section_index();
    writer.reserve_shstrtab_section_index();
    writer.reserve_strtab_section_index();

    let mut exports = Vec::new();
    writer.reserve_null_symbol_index();
    writer.reserve_null_dynamic_symbol_index();
    for symbol in file.symbols().filter(ObjectSymbol::is_global) {
        let name = symbol.name_bytes().map_err(unusable)?;
        writer.reserve_symbol_index(None);
        writer.reserve_dynamic_symbol_index();
        exports.push((
            symbol.index(),
            name,
            writer.add_string(name),
            writer.add_dynamic_string(name),
        ));
    }
    let count = exports.len() as u32;

    writer.reserve_file_header();
    let headers = writer.reserved_len();
    writer.reserve_program_headers(PROGRAM_HEADERS);
    let headers = [headers, headers, writer.reserved_len() - headers];
    note.place(0, &mut writer);
    let dynsym = writer.reserve_dynsym();
    let gnu_hash = writer.reserve_gnu_hash(1, 1, count);
    let hash = writer.reserve_hash(count + 1, count + 1);
    let dynstr = writer.reserve_dynstr().map_err(unusable)?;
    rodata.place(0, &mut writer);
    let read_only = [0, 0, writer.reserved_len()];
    text.place(1, &mut writer);
    let dynamic = writer.reserve_dynamic(DYNAMIC_ENTRIES);
    let dynamic = [dynamic, dynamic + 2 * PAGE, writer.reserved_len() - dynamic];
    writer.reserve_symtab();
    writer.reserve_shstrtab().map_err(unusable)?;
    writer.reserve_strtab().map_err(unusable)?;
    writer.reserve_section_headers();

    let mut sections = [note, rodata, text];
    relocate(&file, &mut sections)?;
    let symbols = exports.iter().map(|export| resolve(&file, &sections, export.0));
    let symbols: Vec<Sym> = symbols.collect::<Result<_, _>>()?;
    let [note, rodata, text] = &sections;

    let header = FileHeader { e_type: elf::ET_DYN, ..FileHeader::from_raw(LE, file.elf_header()) };
    writer.write_file_header(&header).map_err(unusable)?;
    writer.write_align_program_headers();
    let segments: [_; PROGRAM_HEADERS as usize] = [
        (elf::PT_PHDR, elf::PF_R, headers, 8),
        (elf::PT_LOAD, elf::PF_R, read_only, PAGE),
        (elf::PT_LOAD, elf::PF_R | elf::PF_X, text.span(), PAGE),
        (elf::PT_LOAD, elf::PF_R | elf::PF_W, dynamic, PAGE),
        (elf::PT_DYNAMIC, elf::PF_R | elf::PF_W, dynamic, 8),
        (elf::PT_NOTE, elf::PF_R, note.span(), note.header.sh_addralign),
    ];
    for (p_type, p_flags, [p_offset, address, size], p_align) in segments {
        writer.write_program_header(&ProgramHeader {
            p_type,
            p_flags,
            p_offset,
            p_vaddr: address,
            p_paddr: address,
            p_filesz: size,
            p_memsz: size,
            p_align,
        });
    }

    note.write(&mut writer);
    writer.write_null_dynamic_symbol();
    for (symbol, export) in symbols.iter().zip(&exports) {
        let st_name = writer.dynamic_string_offset(Some(export.3));
        writer.write_dynamic_symbol(&Sym { st_name, ..*symbol });
    }
    let name = |number: u32| exports[number as usize].1;
    writer.write_gnu_hash(1, 26, 1, 1, count, |number| elf::gnu_hash(name(number)));
    writer.write_hash(count + 1, count + 1, |index| Some(elf::hash(name(index.checked_sub(1)?))));
    writer.write_dynstr();
    rodata.write(&mut writer);
    text.write(&mut writer);
    writer.write_align_dynamic();
    let entries: [_; DYNAMIC_ENTRIES] = [
        (elf::DT_SYMTAB, dynsym),
        (elf::DT_SYMENT, size_of::<elf::Sym64<LE>>() as u64),
        (elf::DT_STRTAB, dynstr),
        (elf::DT_STRSZ, writer.dynstr_len().into()),
        (elf::DT_GNU_HASH, gnu_hash),
        (elf::DT_HASH, hash),
        (elf::DT_NULL, 0),
    ];
    for (tag, value) in entries {
        writer.write_dynamic(tag, value).map_err(unusable)?;
    }
    writer.write_null_symbol();
    for (symbol, export) in symbols.iter().zip(&exports) {
        writer.write_symbol(&Sym { st_name: writer.string_offset(Some(export.2)), ..*symbol });
    }
    writer.write_shstrtab();
    writer.write_strtab();

    writer.write_null_section_header();
    note.write_header(&mut writer);
    writer.write_dynsym_section_header(dynsym, 1);
    writer.write_gnu_hash_section_header(gnu_hash);
    writer.write_hash_section_header(hash);
    writer.write_dynstr_section_header(dynstr);
    rodata.write_header(&mut writer);
    text.write_header(&mut writer);
    writer.write_dynamic_section_header(dynamic[1]);
    writer.write_symtab_section_header(1);
    writer.write_shstrtab_section_header();
    writer.write_strtab_section_header();
    Ok(output)
}

/// A symbol at its final address, without its name.
fn resolve(file: &File, sections: &[Section], index: SymbolIndex) -> Result<Sym, Error> {
    let symbol = file.symbol_by_index(index).map_err(unusable)?;
    let home = sections.iter().find(|section| Some(section.source) == symbol.section_index());
    let home = home.ok_or_else(|| {
        unusable(format!("`{}` is not in its code or constants", symbol.name().unwrap_or("?")))
    })?;
    let st_value = home.header.sh_addr + symbol.address();
    Ok(Sym { st_value, ..Sym::from_raw(LE, symbol.elf_symbol(), Some(home.index)) })
}

fn relocate(file: &File, sections: &mut [Section]) -> Result<(), Error> {
    for header in file.elf_section_table().iter() {
        let Some((relocations, _)) = header.rela(LE, file.data()).map_err(unusable)? else {
            continue;
        };
        let patched = sections.iter().position(|section| section.source == header.info_link(LE));
        let patched = patched.ok_or_else(|| unusable("it relocates an unknown section"))?;
        for relocation in relocations {
            let kind = relocation.r_type(LE, false);
            if kind != R_AMDGPU_REL64 {
                return Err(unusable(format!("it has a relocation of type {}", kind.0)));
            }
            let symbol = SymbolIndex(relocation.r_sym(LE, false) as usize);
            let address = resolve(file, sections, symbol)?.st_value;
            let (section, offset) = (&mut sections[patched], relocation.r_offset(LE));
            let distance = address
                .wrapping_add_signed(relocation.r_addend(LE))
                .wrapping_sub(section.header.sh_addr + offset);
            let place = section.data.to_mut().get_mut(offset as usize..);
            *place
                .and_then(|place| place.first_chunk_mut())
                .ok_or_else(|| unusable("a relocation lies outside its section"))? =
                distance.to_le_bytes();
        }
    }
    Ok(())
}

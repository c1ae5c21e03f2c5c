//! Output files that appear whole or not at all.

use std::fs::{self, File, Permissions};
use std::io::{self, BufWriter, Write};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use tempfile::TempPath;

use crate::error::Error;

/// Files that are written under other names, and removed unless all are committed.
#[derive(Default)]
pub struct Outputs(Vec<(TempPath, PathBuf)>);

impl Outputs {
    /// Has `content` write what `path` will hold.
    pub fn write(
        &mut self,
        path: &Path,
        content: impl FnOnce(&mut dyn Write) -> io::Result<()>,
    ) -> Result<(), Error> {
        let written = self.open(path).map(BufWriter::new).and_then(|mut writer| {
            content(&mut writer)?;
            writer.flush()?;
            // Some file systems report a full disk no sooner than this.
            let file = writer.get_ref();
            if file.metadata()?.is_file() { file.sync_data() } else { Ok(()) }
        });
        written.map_err(|source| Error::Write { path: path.to_owned(), source })
    }

    /// Gives each file its name.
    pub fn commit(self) -> Result<(), Error> {
        self.0.into_iter().try_for_each(|(staged, path)| {
            staged.persist(&path).map_err(|failure| Error::Write { path, source: failure.error })
        })
    }

    fn open(&mut self, path: &Path) -> io::Result<File> {
        if is_stream(path) {
            return File::options().write(true).open(path);
        }
        let path = resolve(path)?;
        let mut builder = tempfile::Builder::new();
        builder.prefix(".fftsmith-").permissions(Permissions::from_mode(0o666));
        let (file, staged) = builder.tempfile_in(path.parent().unwrap_or(&path))?.into_parts();
        if let Ok(metadata) = fs::metadata(&path) {
            file.set_permissions(metadata.permissions())?;
        }
        self.0.push((staged, path));
        Ok(file)
    }
}

/// Whether this is a pipe or a device, which is written to and not replaced.
pub fn is_stream(path: &Path) -> bool {
    fs::metadata(path).is_ok_and(|metadata| !metadata.is_file() && !metadata.is_dir())
}

/// The one name, free of links, of a file that may not exist yet. Its directory must.
pub fn resolve(path: &Path) -> io::Result<PathBuf> {
    let path = std::path::absolute(path)?;
    if path.is_dir() || path.as_os_str().as_encoded_bytes().ends_with(b"/") {
        return Err(io::ErrorKind::IsADirectory.into());
    }
    path.canonicalize().or_else(|error| match (path.parent(), path.file_name()) {
        (Some(parent), Some(name)) if error.kind() == io::ErrorKind::NotFound => {
            Ok(parent.canonicalize()?.join(name))
        }
        _ => Err(error),
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_failure_leaves_the_directory_as_it_was() {
        let directory = tempfile::tempdir().unwrap();
        let old = directory.path().join("old");
        fs::write(&old, "kept").unwrap();
        let mut outputs = Outputs::default();
        outputs.write(&old, |file| file.write_all(b"lost")).unwrap();
        let full = |_: &mut dyn Write| Err(io::ErrorKind::StorageFull.into());
        assert!(outputs.write(&directory.path().join("new"), full).is_err());
        drop(outputs);
        assert_eq!(fs::read_to_string(old).unwrap(), "kept");
        assert_eq!(fs::read_dir(&directory).unwrap().count(), 1);
    }

    #[test]
    fn links_and_permissions_are_kept() {
        let directory = tempfile::tempdir().unwrap();
        let (file, link) = (directory.path().join("file"), directory.path().join("link"));
        fs::write(&file, "old").unwrap();
        fs::set_permissions(&file, Permissions::from_mode(0o640)).unwrap();
        std::os::unix::fs::symlink(&file, &link).unwrap();
        let mut outputs = Outputs::default();
        outputs.write(&link, |file| file.write_all(b"new")).unwrap();
        outputs.commit().unwrap();
        assert!(link.is_symlink());
        assert_eq!(fs::read_to_string(&file).unwrap(), "new");
        assert_eq!(fs::metadata(&file).unwrap().permissions().mode() & 0o777, 0o640);
    }
}

//! Lets `delta_kernel` read through our storage, with its credentials and its limits, and only inside the table.

use std::io::Cursor;
use std::sync::Arc;

use bytes::Bytes;
use delta_kernel::engine::arrow_conversion::TryFromArrow;
use delta_kernel::engine::arrow_expression::ArrowEvaluationHandler;
use delta_kernel::engine::{arrow_utils, reader_options};
use delta_kernel::schema::{SchemaRef, StructType};
use delta_kernel::{
    Engine, EngineData, EvaluationHandler, FileDataReadResultIterator, FileMeta, FileSize, FileSlice,
    FilteredEngineData, JsonHandler, KernelError, KernelResult, KernelResultIterator, KernelResultIteratorStatic,
    ParquetFooter, ParquetHandler, PredicateRef, StorageHandler,
};
use parquet::arrow::arrow_reader::{ArrowReaderMetadata, ParquetRecordBatchReaderBuilder};
use url::Url;

use crate::error::Error;
use crate::storage::{Kind, Location};

/// For the table in that folder.
#[derive(Clone)]
pub struct TableEngine(pub Location);

fn failed(error: Error) -> KernelError {
    if error.is_not_found() { KernelError::file_not_found(error) } else { KernelError::generic(error) }
}

fn read_only<T>() -> KernelResult<T> {
    Err(KernelError::unsupported("an input is only read"))
}

impl TableEngine {
    /// What the kernel takes for the table's folder.
    pub const ROOT: &str = "memory:///table/";

    pub fn locate(&self, url: &Url) -> KernelResult<Location> {
        let outside = || KernelError::unsupported(format!("its log names a file outside its folder, {url}"));
        let path = percent_encoding::percent_decode_str(url.as_str().strip_prefix(Self::ROOT).ok_or_else(outside)?);
        let path = path.decode_utf8_lossy();
        let is_inside = !path.starts_with('/') && !path.split(['/', '\\']).any(|part| part == "..");
        is_inside.then(|| self.0.join(&*path)).ok_or_else(outside)
    }

    fn read(&self, url: &Url) -> KernelResult<Bytes> {
        self.locate(url)?.read().map(Bytes::from).map_err(failed)
    }

    /// The batches that `open` gives for each file in turn.
    fn read_each(
        &self,
        files: &[FileMeta],
        open: impl Fn(Bytes, String) -> KernelResult<FileDataReadResultIterator> + Send + 'static,
    ) -> FileDataReadResultIterator {
        let engine = self.clone();
        let batches = move |FileMeta { location, .. }| {
            let opened = engine.read(&location).and_then(|bytes| open(bytes, location.into()));
            opened.unwrap_or_else(|error| Box::new(std::iter::once(Err(error))))
        };
        Box::new(Vec::from(files).into_iter().flat_map(batches))
    }
}

impl Engine for TableEngine {
    fn evaluation_handler(&self) -> Arc<dyn EvaluationHandler> {
        Arc::new(ArrowEvaluationHandler)
    }

    fn storage_handler(&self) -> Arc<dyn StorageHandler> {
        Arc::new(self.clone())
    }

    fn json_handler(&self) -> Arc<dyn JsonHandler> {
        Arc::new(self.clone())
    }

    fn parquet_handler(&self) -> Arc<dyn ParquetHandler> {
        Arc::new(self.clone())
    }
}

impl StorageHandler for TableEngine {
    fn list_from(&self, start: &Url) -> KernelResult<KernelResultIteratorStatic<FileMeta>> {
        let folder = start.join(".")?;
        let mut files = Vec::new();
        for (file, kind) in self.locate(&folder)?.list().map_err(failed)? {
            if let (Kind::File { bytes }, location) = (kind, folder.join(&format!("./{}", file.name()))?)
                && location > *start
            {
                files.push(Ok(FileMeta::new(location, 0, bytes)));
            }
        }
        Ok(Box::new(files.into_iter()))
    }

    fn read_files(&self, files: Vec<FileSlice>) -> KernelResult<KernelResultIteratorStatic<Bytes>> {
        let engine = self.clone();
        Ok(Box::new(files.into_iter().map(move |(url, range)| match range {
            None => engine.read(&url),
            Some(range) => {
                let file = engine.locate(&url)?.open(engine.head(&url)?.size, &Arc::default());
                file.and_then(|file| file.read(range)).map_err(failed)
            }
        })))
    }

    fn head(&self, url: &Url) -> KernelResult<FileMeta> {
        match self.locate(url)?.kind().map_err(failed)? {
            Some(Kind::File { bytes }) => Ok(FileMeta::new(url.clone(), 0, bytes)),
            _ => Err(KernelError::file_not_found(self.locate(url)?)),
        }
    }

    fn copy_atomic(&self, _: &Url, _: &Url) -> KernelResult<()> {
        read_only()
    }

    fn put(&self, _: &Url, _: Bytes, _: bool) -> KernelResult<()> {
        read_only()
    }

    fn delete(&self, _: &Url) -> KernelResult<()> {
        read_only()
    }
}

impl JsonHandler for TableEngine {
    fn parse_json(&self, texts: Box<dyn EngineData>, schema: SchemaRef) -> KernelResult<Box<dyn EngineData>> {
        arrow_utils::parse_json(texts, schema)
    }

    fn read_json_files(
        &self,
        files: &[FileMeta],
        schema: SchemaRef,
        _: Option<PredicateRef>,
    ) -> KernelResult<FileDataReadResultIterator> {
        Ok(self.read_each(files, move |bytes, name| {
            let order = arrow_utils::build_json_reorder_indices(&schema)?;
            let reader = arrow_json::ReaderBuilder::new(arrow_utils::json_arrow_schema(&schema)?.into());
            let batches = reader.with_coerce_primitive(true).build(Cursor::new(bytes))?;
            Ok(Box::new(
                batches.map(move |batch| Ok(Box::new(arrow_utils::fixup_json_read(batch?, &order, &name)?) as _)),
            ))
        }))
    }

    fn write_json_file(&self, _: &Url, _: KernelResultIterator<FilteredEngineData>, _: bool) -> KernelResult<FileSize> {
        read_only()
    }
}

impl ParquetHandler for TableEngine {
    fn read_parquet_files(
        &self,
        files: &[FileMeta],
        schema: SchemaRef,
        _: Option<PredicateRef>,
    ) -> KernelResult<FileDataReadResultIterator> {
        Ok(self.read_each(files, move |bytes, name| {
            let (schema, footer) = (schema.clone(), ArrowReaderMetadata::load(&bytes, reader_options())?);
            let (order, mask) = arrow_utils::parquet_read_plan(&schema, &footer)?;
            let builder = ParquetRecordBatchReaderBuilder::new_with_metadata(bytes, footer);
            let batches = mask.into_iter().fold(builder, ParquetRecordBatchReaderBuilder::with_projection).build()?;
            Ok(Box::new(batches.map(move |batch| {
                Ok(Box::new(arrow_utils::fixup_parquet_read(batch?, &order, None, Some(&name), Some(&schema))?) as _)
            })))
        }))
    }

    fn read_parquet_footer(&self, file: &FileMeta) -> KernelResult<ParquetFooter> {
        let footer = ArrowReaderMetadata::load(&self.read(&file.location)?, reader_options())?;
        Ok(ParquetFooter { schema: StructType::try_from_arrow(&**footer.schema())?.into() })
    }

    fn write_parquet_file(&self, _: Url, _: KernelResultIteratorStatic<Box<dyn EngineData>>) -> KernelResult<FileSize> {
        read_only()
    }
}

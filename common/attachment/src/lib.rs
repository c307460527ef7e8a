//! Tells what kind of file an attachment is.
//!
//! Hosts take a damaged image without an error, and give the model a note in its place. So an image
//! counts as one only if all of it can be decoded.

use std::io::Cursor;

use image::{ImageError, ImageFormat, ImageReader, Limits};

/// The formats that every model provider takes.
pub const IMAGE_TYPES: [&str; 4] = ["image/png", "image/jpeg", "image/gif", "image/webp"];

/// These bound the memory that decoding takes. A 48-megapixel photograph fits.
const LONGEST_SIDE: u32 = 16_384;
const DECODED_BYTES: u64 = 192 << 20;

/// Each reads on from the file's name.
#[derive(Debug, PartialEq, Eq, thiserror::Error)]
pub enum Error {
    #[error("is empty")]
    Empty,
    #[error("is named like an image, but holds no PNG, JPEG, GIF or WebP")]
    NotAnImage,
    #[error("is a damaged or unfinished image")]
    Damaged,
    #[error("is over the image limit of 16,384 pixels a side and about 50 megapixels")]
    TooManyPixels,
}

/// An image's media type comes from its bytes, whatever it is called. Any other comes from its name.
pub fn media_type(name: &str, content: &[u8]) -> Result<&'static str, Error> {
    let by_name = mime_guess::from_path(name).first_raw().unwrap_or("application/octet-stream");
    let format = image::guess_format(content).ok();
    match format.filter(|format| IMAGE_TYPES.contains(&format.to_mime_type())) {
        Some(format) => decode(content, format).map(|()| format.to_mime_type()),
        None if content.is_empty() => Err(Error::Empty),
        None if IMAGE_TYPES.contains(&by_name) => Err(Error::NotAnImage),
        None => Ok(by_name),
    }
}

fn decode(content: &[u8], format: ImageFormat) -> Result<(), Error> {
    let mut limits = Limits::default();
    (limits.max_image_width, limits.max_image_height) = (Some(LONGEST_SIDE), Some(LONGEST_SIDE));
    limits.max_alloc = Some(DECODED_BYTES);
    let mut reader = ImageReader::with_format(Cursor::new(content), format);
    reader.limits(limits);
    match reader.decode() {
        Ok(_) if format == ImageFormat::Jpeg && !has_end_of_jpeg(content) => Err(Error::Damaged),
        Ok(_) => Ok(()),
        Err(ImageError::Limits(_)) => Err(Error::TooManyPixels),
        Err(_) => Err(Error::Damaged),
    }
}

/// The decoder paints whatever a JPEG lacks grey. In a whole one, the mark for the end follows the
/// first scan of the picture itself, which may stand after a thumbnail and before a phone's extras.
fn has_end_of_jpeg(content: &[u8]) -> bool {
    let mut rest = content.get(2..).unwrap_or_default();
    loop {
        rest = match *rest {
            [0xff, 0xda, ..] => return rest.windows(2).any(|pair| pair == [0xff, 0xd9]),
            [0xff, 0xff, ..] => &rest[1..],
            [0xff, _, high, low, ..] => {
                rest.get(2 + usize::from(u16::from_be_bytes([high, low]))..).unwrap_or_default()
            }
            [_, ..] => &rest[1..],
            [] => return false,
        };
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn picture(format: ImageFormat, width: u32) -> Vec<u8> {
        let pixel = |x: u32, y: u32| image::Rgb([(x * 37) as u8, (y * 91) as u8, (x * y) as u8]);
        let mut file = Cursor::new(Vec::new());
        image::RgbImage::from_fn(width, 48, pixel).write_to(&mut file, format).unwrap();
        file.into_inner()
    }

    #[test]
    fn an_image_is_known_by_its_bytes_and_must_be_whole() {
        use ImageFormat::*;
        for (format, expected) in [Png, Jpeg, Gif, WebP].into_iter().zip(IMAGE_TYPES) {
            let whole = picture(format, 48);
            assert_eq!(media_type("shot.png", &whole), Ok(expected));
            assert_eq!(media_type("shot", &whole[..whole.len() * 2 / 3]), Err(Error::Damaged));
        }
        let with_extras = [picture(Jpeg, 48), b"a phone's video \xff\xda".to_vec()].concat();
        assert_eq!(media_type("photo.JPG", &with_extras), Ok("image/jpeg"));
        let wide = picture(Png, LONGEST_SIDE + 1);
        assert_eq!(media_type("wide.png", &wide), Err(Error::TooManyPixels));
    }

    #[test]
    fn anything_else_is_known_by_its_name() {
        for (name, content, expected) in [
            ("paper.pdf", &b"%PDF-1.7"[..], Ok("application/pdf")),
            ("Makefile", b"all:", Ok("application/octet-stream")),
            ("saved.PNG", b"<html>404</html>", Err(Error::NotAnImage)),
            ("notes.txt", b"", Err(Error::Empty)),
        ] {
            assert_eq!(media_type(name, content), expected, "{name}");
        }
    }
}

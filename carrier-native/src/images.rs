//! Images as the hosts take and store them, which is in Base64.

use base64::{Engine, prelude::BASE64_STANDARD};
use relay_proto::carrier::{Attachment, ShownAttachment};
use sha2::{Digest, Sha256};

pub fn base64(image: &Attachment) -> String {
    BASE64_STANDARD.encode(&image.content)
}

pub fn data_url(image: &Attachment) -> String {
    format!("data:{};base64,{}", image.media_type, base64(image))
}

pub fn shown(media_type: &str, base64: &str) -> ShownAttachment {
    let bytes = BASE64_STANDARD.decode(base64).ok().filter(|bytes| !bytes.is_empty());
    let sha256 = bytes.map(|bytes| hex::encode(Sha256::digest(bytes))).unwrap_or_default();
    ShownAttachment { media_type: format!("{media_type:.80}"), sha256 }
}

/// `None` unless the image itself is in the URL.
pub fn shown_in(url: &str) -> Option<ShownAttachment> {
    let (media_type, base64) = url.strip_prefix("data:")?.split_once(";base64,")?;
    Some(shown(media_type, base64))
}

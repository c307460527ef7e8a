//! Many large attachments at once.

use std::{io::Cursor, time::Instant};

use anyhow::{Result, ensure};
use futures_util::future::try_join_all;
use relay_sdk::v1::{AttachedFile, ExchangeState, StartExchangeRequest};
use relay_tests::Service;

use super::Rig;
use crate::report::{Report, peak_mib};

const REQUESTS: usize = 50;
const BYTES: usize = 20 << 20;

pub async fn run(report: &mut Report) -> Result<()> {
    let mut rig = Rig::start().await?;
    let file = AttachedFile { name: "photo.png".into(), content: noise()? };
    let ask = async |number: usize| {
        let (client, id) = (rig.stack.client().await?, number.to_string());
        let attachments = vec![file.clone()];
        client
            .start(StartExchangeRequest { attachments, ..relay_tests::request(&id, &id) })
            .await?;
        let exchange = client.wait(&id, None).await?;
        ensure!(exchange.state() == ExchangeState::Completed, "{exchange:?}");
        Ok(())
    };
    let began = Instant::now();
    try_join_all((0..REQUESTS).map(ask)).await?;
    report.figure(
        "50 requests with 20 MiB each, retries included",
        format_args!("{:.1?}", began.elapsed()),
    );
    let coordinator = peak_mib(rig.stack.process(Service::Coordinator)?.id())?;
    let carrier = peak_mib(rig.carrier.id())?;
    let result = format_args!("{coordinator:.0} MiB and {carrier:.0} MiB");
    report.target(
        "peaks of the coordinator and the carrier",
        result,
        "under 400 MiB together",
        coordinator + carrier < 400.0,
    );
    Ok(())
}

/// A picture that does not compress, padded to the very limit.
fn noise() -> Result<Vec<u8>> {
    let pixel = |_, _| image::Rgb([(); 3].map(|()| fastrand::u8(..)));
    let mut file = Cursor::new(Vec::new());
    image::RgbImage::from_fn(2600, 2600, pixel).write_to(&mut file, image::ImageFormat::Png)?;
    let mut content = file.into_inner();
    ensure!(content.len() <= BYTES, "the picture has {} bytes", content.len());
    content.resize(BYTES, 0);
    Ok(content)
}

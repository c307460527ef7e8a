//! Carries messages through a ChatGPT tab in the user's browser.

"""A gallery behind HTTP, WebSocket and Wyoming, with a page to enrol and correct. It needs the extra `serve`."""

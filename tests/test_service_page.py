"""The page in Chromium, whose microphone plays a synthetic voice. Set EARMARK_SCREENSHOTS to a folder to see it."""

import os
import shutil
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import pytest
from conftest import recording, speech
from serving import TOKEN, Client, serving, wav

import earmark
from earmark.service.access import Access

pytestmark = [pytest.mark.heavy, pytest.mark.filterwarnings("ignore::earmark.EarmarkWarning")]

DESKTOP = {"viewport": {"width": 1080, "height": 720}}
PHONE = {"viewport": {"width": 360, "height": 740}, "is_mobile": True, "has_touch": True}
ELSEWHERE = "earmark.test"  # loopback, though the browser takes it for another machine


@pytest.fixture(scope="module")
def expect():
    from playwright.sync_api import expect

    expect.set_options(timeout=90_000)
    return expect


@pytest.fixture(scope="module")
def browser(tmp_path_factory):
    from playwright.sync_api import sync_playwright

    chromium = shutil.which("chromium")
    assert chromium, "install Chromium, as .ci/prepare-heavy does"
    voice = tmp_path_factory.mktemp("microphone") / "john.wav"
    voice.write_bytes(wav(np.concatenate([speech("john", "other"), np.zeros(16000), speech("john", "enrol")])))
    flags = [
        "--use-fake-device-for-media-stream",
        f"--use-file-for-fake-audio-capture={voice}",
        f"--host-resolver-rules=MAP {ELSEWHERE} 127.0.0.1, MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
        "--no-proxy-server",
        "--disable-gpu",
    ]
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium, args=flags)


@contextmanager
def visit(browser, server, host="127.0.0.1", **options):
    """No script may fail, and nothing may be asked of another host."""
    home, faults, asked = f"http://{host}:{server.address.port}/", [], []
    with browser.new_context(**options) as context:
        page = context.new_page()
        page.set_default_timeout(90_000)
        page.on("pageerror", lambda error: faults.append(error.message))
        page.on("console", lambda message: "Content Security Policy" in message.text and faults.append(message.text))
        page.on("request", lambda request: asked.append(request.url))
        page.goto(home)
        yield page
    assert not faults
    assert all(url.removeprefix("blob:").startswith(home) for url in asked)


def button(within, name):
    return within.get_by_role("button", name=name, exact=True)


def toasts_of(page):
    """Fills with the passing messages, which is also where the page reports its faults."""
    toasts = []
    page.expose_function("toasted", lambda text: toasts.append(text))
    page.locator("#toast").evaluate("""toast => new MutationObserver(
        () => toast.textContent && toasted(toast.textContent)).observe(toast, { childList: true })""")
    return toasts


def look(page, name):
    assert page.evaluate("document.documentElement.scrollWidth") <= page.viewport_size["width"]
    if folder := os.environ.get("EARMARK_SCREENSHOTS"):
        page.screenshot(path=Path(folder) / f"{name}.png", full_page=True)


def test_a_newcomer_enrols_and_is_named_by_keyboard_alone(browser, expect, tmp_path):
    with (
        earmark.Gallery.create(tmp_path / "new.earmark") as gallery,
        serving(gallery, Access(token=TOKEN)) as server,
        visit(browser, server, permissions=["microphone"], **PHONE) as page,
    ):
        for token in ("not-the-token", TOKEN):
            expect(page.locator("#token")).to_be_focused()
            page.keyboard.press("Control+A")
            page.keyboard.type(f"{token}\n")
            expect(page.locator("#name" if token == TOKEN else "#wrong-token")).to_be_visible()
        expect(page.get_by_label("Name", exact=True)).to_be_focused()
        page.keyboard.type("John\n")
        expect(page.get_by_text("Keep going")).to_be_visible()
        expect(page.get_by_text("That is enough")).to_be_visible()
        look(page, "phone-enrolling")
        page.keyboard.press("Enter")
        expect(page.get_by_text("John is enrolled")).to_be_visible()
        assert gallery.identify(recording("john", "probe")).speaker == "John"

        expect(button(page, "Listen")).to_be_focused()
        page.keyboard.press("Enter")
        expect(page.locator("#speaker")).to_have_text("John")
        expect(page.locator("#answers .name").first).to_have_text("John")
        page.keyboard.press("Enter")
        expect(page.locator("#level")).to_be_hidden()


def test_answers_are_played_explained_and_corrected(browser, expect, gallery):
    with serving(gallery) as server, visit(browser, server, **DESKTOP) as page:
        client, toasts = Client(server.address.port), toasts_of(page)
        for name in ("ljspeech", "john", "cori"):
            client("POST", "/identify", recording(name, "probe").read_bytes())
        expect(page.locator("#answers .name")).to_have_text(["cori", "john", "ljspeech"])
        expect(page.locator("#speaker")).to_have_text("cori")
        look(page, "desktop")

        answer = page.locator("#answers > li").nth(1)
        button(answer, "Play").click()
        expect(button(answer, "Stop")).to_be_visible()
        button(answer, "Why?").click()
        expect(answer).to_contain_text("The voice matched john")
        expect(answer).to_contain_text("If SNR is")
        button(answer, "cori").click()
        expect(button(answer, "cori")).to_have_attribute("aria-pressed", "true")
        assert len(gallery.recordings("cori")) == 2
        page.emulate_media(color_scheme="dark")
        look(page, "desktop-explained")
        button(answer, "Undo").click()
        expect(answer.locator(".name")).to_have_text("john")
        assert len(gallery.recordings("cori")) == 1
        button(page, "Forget all").click()
        expect(page.locator("#answers > li")).to_have_count(0)
    assert toasts == ["Saved as cori's voice.", "The correction is taken back."]


def test_people_are_managed_on_a_phone_and_names_stay_text(browser, expect, gallery):
    name = "<i>Zoë</i> & AC/DC's " + "long" * 12
    gallery.remove("cori")
    with serving(gallery) as server, visit(browser, server, permissions=["microphone"], **PHONE) as page:
        toasts = toasts_of(page)
        page.on("dialog", lambda dialog: dialog.accept("Zoë"))
        page.get_by_label("Name", exact=True).fill(name)
        with page.expect_file_chooser() as chooser:
            button(page, "Use a file").tap()
        chooser.value.set_files([recording("cori", "enrol"), recording("john", "other")])
        expect(page.locator("#enrol-notice")).to_contain_text("john-other.opus was not saved")
        button(page, "Record").tap()
        button(page, "Discard").tap()  # which must not cost the file that was refused
        button(page, "It is their voice: save it").tap()
        person = page.locator("#people > li").last
        expect(person).to_contain_text("2 recordings")

        person.locator("summary").tap()
        wrong = person.locator(".recordings > li").last
        button(wrong, "Play").tap()
        button(wrong, "Stop").tap()
        button(wrong, "Remove").tap()
        expect(person.locator(".recordings > li")).to_have_count(1)
        page.locator("#probe").set_input_files(recording("cori", "probe"))
        expect(page.locator("#answers .name")).to_have_text([name])
        button(page, "Why?").tap()
        expect(page.locator(".reasons")).to_contain_text(name)
        expect(page.locator("i")).to_have_count(0)
        look(page, "phone")

        button(person, "Rename").tap()
        expect(page.locator("#people .name")).to_have_text(["john", "ljspeech", "Zoë"])
        person.locator("summary").tap()
        person.locator(".remove:not(.quiet)").tap()
        expect(page.locator("#people .name")).to_have_text(["john", "ljspeech"])
        assert (gallery.speakers, toasts) == (["john", "ljspeech"], [])


def test_a_refused_microphone_comes_with_a_remedy(browser, expect, gallery):
    with serving(gallery) as server, visit(browser, server, permissions=[]) as page:
        button(page, "Listen").click()
        expect(page.locator("#now-notice")).to_contain_text("Allow it in this site's settings")
    with serving(gallery, Access(token=TOKEN, names=[ELSEWHERE])) as server, visit(browser, server, ELSEWHERE) as page:
        page.locator("#token").fill(TOKEN)
        button(page, "Sign in").click()
        button(page, "Listen").click()
        expect(page.locator("#now-notice")).to_contain_text("--certificate")

// Uses the page as an operator would, and posts what it saw to the test.

const $ = (selector) => document.querySelector(selector);
const frame = () => new Promise((resolve) => requestAnimationFrame(() => setTimeout(resolve)));

async function until(selector) {
  while (!$(selector)) {
    if (!$("#stale").hidden) throw new Error($("#stale").textContent);
    await frame();
  }
}

async function answerTo(action) {
  action();
  await until("dialog[open]");
  const text = $("dialog").innerText;
  $("dialog form button").click();
  return text;
}

async function visit() {
  await until(".node");
  await frame();
  const millis = performance.now();
  // What is off the screen is not laid out, and has no text, until it is scrolled to.
  $("#pending").scrollIntoView();
  await frame();
  await frame();
  const dialogs = [
    await answerTo(() => $(".node.blocked").click()),
    await answerTo(() => $("#pending .link").click()),
    await answerTo(() => {
      $("#ask input").value = " absent ";
      $("#ask button").click();
    }),
  ];
  const count = (selector) => document.querySelectorAll(selector).length;
  return { millis, dialogs, text: document.body.innerText, nodes: count(".node"), foreign: count("img, iframe") };
}

const seen = await visit().catch((error) => ({ error: String(error) }));
await fetch("/seen", { method: "POST", body: JSON.stringify(seen) });

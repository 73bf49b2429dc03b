// Enter sends, Shift+Enter breaks the line and Esc stops. No core widget reports a key, and the
// buttons work without this. It listens on the window to come before the notebook's shortcuts.
window.agentnbKeys ??= (event) => {
  const field = event.target.closest?.(".anb-chat .anb-field");
  if (!field || event.isComposing) return;
  const group = field.closest(".anb-composer, .anb-refusal");
  const stop = group.querySelector(".anb-stop");
  if (event.key === "Escape" && stop?.offsetParent) {
    stop.click();
  } else if (event.key === "Enter" && !event.shiftKey) {
    event.preventDefault();
    event.target.dispatchEvent(new Event("change", { bubbles: true }));
    setTimeout(() => group.querySelector(".anb-submit").click(), 50);
  } else if (event.key !== "Enter" && event.key !== "Shift") {
    return; // Shift too: if JupyterLab sees it, it cancels a line break that follows at once.
  }
  event.stopPropagation();
};
window.addEventListener("keydown", window.agentnbKeys, true);

// What no core widget can do: keys, completion, and keeping open what the user has opened. The
// buttons work without it. It listens on the window to come before the notebook's shortcuts.
window.agentnbKeys ??= (() => {
  const MOST = 8;
  const menuOf = (field) => field.closest(".anb-composer")?.querySelector(".anb-menu");
  const wordOf = (field) => /(?:^\/|(?<=^|\s)@)\S*$/.exec(field.value.slice(0, field.selectionStart))?.[0];

  const complete = (field, text) => {
    const end = field.selectionStart;
    field.setRangeText(`${text} `, end - wordOf(field).length, end, "end");
    menuOf(field).remove();
  };

  addEventListener("input", ({ target: field }) => {
    if (!field.matches?.(".anb-chat textarea")) return;
    menuOf(field)?.remove();
    const word = wordOf(field);
    const names = field.closest(".anb-chat").querySelector(".anb-names")?.dataset.names;
    if (!word || !names) return;
    const fits = (name) => `/${name.toLowerCase()}`.includes(`/${word.slice(1).toLowerCase()}`);
    const menu = Object.assign(document.createElement("div"), { className: "anb-menu" });
    for (const name of JSON.parse(names)[word[0]].filter(fits).slice(0, MOST)) {
      const item = menu.appendChild(document.createElement("span"));
      item.textContent = word[0] + name;
      item.onmousedown = (event) => (event.preventDefault(), complete(field, item.textContent));
    }
    if (menu.firstChild) field.closest(".anb-field").after(menu);
  }, true);

  // Enter sends, Shift+Enter breaks the line, Tab completes and Esc stops.
  addEventListener("keydown", (event) => {
    const field = event.target.closest?.(".anb-chat .anb-field");
    if (!field || event.isComposing) return;
    const group = field.closest(".anb-composer, .anb-refusal");
    const [stop, menu] = [group.querySelector(".anb-stop"), menuOf(field)];
    if (event.key === "Tab" && menu && wordOf(event.target)) {
      event.preventDefault();
      complete(event.target, menu.firstChild.textContent);
    } else if (event.key === "Escape" && (menu || stop?.offsetParent)) {
      menu ? menu.remove() : stop.click();
    } else if (event.key === "Enter" && !event.shiftKey) {
      event.preventDefault();
      menu?.remove();
      event.target.dispatchEvent(new Event("change", { bubbles: true }));
      setTimeout(() => group.querySelector(".anb-submit").click(), 50);
    } else if (event.key !== "Enter" && event.key !== "Shift") {
      return; // Shift too: if JupyterLab sees it, it cancels a line break that follows at once.
    }
    event.stopPropagation();
  }, true);

  // A card is drawn anew at each change.
  const chosen = new Map();
  const keyOf = (fold) => {
    const card = fold.closest(".anb-chat [data-key]");
    const alike = [...(card?.querySelectorAll("details") ?? [])].filter((one) => one.className === fold.className);
    return card && `${card.dataset.key} ${fold.className} ${alike.indexOf(fold)}`;
  };
  const keepChosen = new MutationObserver(() => {
    for (const fold of document.querySelectorAll(".anb-chat [data-key] details")) {
      fold.open = chosen.get(keyOf(fold)) ?? fold.open;
    }
  });
  addEventListener("click", ({ target }) => {
    const fold = target.closest?.(".anb-chat [data-key] summary")?.parentElement;
    if (!fold) return;
    chosen.set(keyOf(fold), !fold.open);
    keepChosen.observe(fold.closest(".anb-chat"), { childList: true, subtree: true });
  }, true);
  return true;
})();

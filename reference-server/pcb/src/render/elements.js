// Builds the elements of a page. Their text goes in as text, never as markup.

/** @type {<Tag extends keyof HTMLElementTagNameMap>(tag: Tag, className: string, ...children: (Node | string)[]) =>
 *   HTMLElementTagNameMap[Tag]} */
export const element = (tag, className, ...children) => {
  const node = document.createElement(tag);
  node.className = className;
  node.append(...children);
  return node;
};

/** @type {(label: string, onclick: () => void) => HTMLButtonElement} */
export const button = (label, onclick) => Object.assign(element("button", "", label), { type: "button", onclick });

import { tr } from "./texts.js";

export const me = Number(document.getElementById("chat").dataset.userId);

/** Calls the chat's API. With a body it is a POST, and with a key one that is safe to repeat. */
export async function api(path, body, key, method = body ? "POST" : "GET") {
  const isForm = body instanceof FormData;
  const headers = { "X-CSRF-Token": document.querySelector("meta[name=csrf]").content, "X-Page-User": me };
  if (body && !isForm) headers["Content-Type"] = "application/json";
  if (key) headers["Idempotency-Key"] = key;
  const options = { method, body: isForm ? body : JSON.stringify(body) };
  const response = await fetch(`/api/chat/${path}`, { headers, ...options }).catch(() => {
    throw new Error(tr("The server cannot be reached."));
  });
  // After a logout, or someone else's login. A draft is kept for when its writer is back.
  if (response.status === 401) location.replace(`/login?next=${encodeURIComponent(location.pathname + location.search)}`);
  const answer = await response.json().catch(() => ({}));
  if (response.ok) return answer;
  const message = answer.problems?.body ?? answer.problems?.file ?? answer.problems?.attachments ?? answer.error ?? tr("The server answered {status}.", { status: response.status });
  throw Object.assign(new Error(message), { isAboutFile: Boolean(answer.problems?.file) });
}

export const remove = (path) => api(path, undefined, undefined, "DELETE");

// A place is written as the API's query: "room_id=1" or "to_user_id=2".
export const userPlace = (id) => `to_user_id=${id}`;
export const roomPlace = (id) => `room_id=${id}`;
export const placeOf = ({ room_id, from_user_id, to_user_id }) =>
  room_id ? roomPlace(room_id) : userPlace(from_user_id === me || !from_user_id ? to_user_id : from_user_id);
export const fieldOf = (place) => ({ [place.split("=")[0]]: Number(place.split("=")[1]) });

/** What this user has typed and attached in each place, kept in the tab through a reload. */
export const drafts = {
  get: (place) => JSON.parse(sessionStorage.getItem(`draft:${me}:${place}`)) ?? { text: "" },
  change: (place, fields) => sessionStorage.setItem(`draft:${me}:${place}`, JSON.stringify({ ...drafts.get(place), ...fields })),
};

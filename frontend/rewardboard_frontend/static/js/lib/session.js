/** Whether the signed-in token may change things. Others are shown no button that would fail. */
export const canWrite = document.documentElement.dataset.scope === "admin";

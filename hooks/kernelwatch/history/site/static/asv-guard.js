// Keeps asv's own page to the data of one publish. The page holds the checksums of its publish's files.
"use strict";

{
  const { checksums } = document.currentScript.dataset;
  const isOfThisPublish = (text) => checksums.includes(md5(text).slice(0, 12));

  function parse(text) {
    if (isOfThisPublish(text)) return JSON.parse(text);
    // Only once, since a cache may go on serving this page.
    if (history.state?.reloadedFrom === md5(checksums)) {
      $("#error-message").text("The site is being published again. Reload this page in a few minutes.");
      $("#error").modal("show");
    } else {
      history.replaceState({ reloadedFrom: md5(checksums) }, "");
      location.reload();
    }
    throw new Error("This file is of another publish.");
  }

  $.ajaxSetup({ converters: { "text json": parse } });
  // asv takes a missing file for a benchmark without results. info.json differs in every publish.
  $(document).ajaxError((_, response, { url }) => {
    if (response.status === 404 && !url.startsWith("info.json")) $.ajax({ url: "info.json", dataType: "json", cache: false });
  });
}

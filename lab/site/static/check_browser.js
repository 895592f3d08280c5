// Says so if this browser can't run the lab. It is old JavaScript, since it must run where the rest can't.
(function () {
  // A function that returns i8x16.splat(0), which needs WebAssembly's SIMD.
  var SIMD = [0, 97, 115, 109, 1, 0, 0, 0, 1, 5, 1, 96, 0, 1, 123, 3, 2, 1, 0, 10, 8, 1, 6, 0, 65, 0, 253, 15, 11];
  var NEWER = " Open this link in a recent Chrome, Edge or Firefox.";

  function obstacle() {
    if (location.protocol === "file:") {
      return "The site must come from a web server. Run python -m http.server in its folder, and open http://localhost:8000/";
    }
    if (!window.WebAssembly || !window.Worker) {
      return "This browser can't run the lab: WebAssembly is missing or switched off." + NEWER;
    }
    if (!WebAssembly.validate(new Uint8Array(SIMD)) || !CSS.supports("selector(:has(a))")) {
      return "This browser is too old to run the lab." + NEWER;
    }
  }

  var cause = obstacle();
  if (!cause) return;
  document.getElementById("starting").className += " site-failed";
  document.getElementById("starting-text").textContent = cause;
})();

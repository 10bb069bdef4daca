module.exports = class {
  id() {
    return "shop";
  }

  async callApi(prompt) {
    return { output: `${prompt} is unknown` };
  }
};

module.exports = (output, context) => output.split(" ").length <= context.config.words;

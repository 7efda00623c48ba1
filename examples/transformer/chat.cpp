#include "chat.hpp"

#include "input.hpp"

namespace heed::examples {
namespace {

const std::string kTurnStart = "<|im_start|>", kTurnEnd = "<|im_end|>";

std::string chat_template(const std::filesystem::path& folder, const Settings& config) {
  if (std::filesystem::exists(folder / "chat_template.jinja")) return contents_of(folder / "chat_template.jinja");
  const Settings setting = config["chat_template"];
  if (!setting.is_list()) return setting.text("");
  for (const Settings& entry : setting.items()) {
    if (entry["name"].text() == "default") return entry["template"].text();
  }
  return "";
}

// Templates are programs, which are not run. This finds a system turn that lies within one of their strings.
std::optional<std::string> written_system_message(const std::string& jinja) {
  const Pattern turn(R"(<\|im_start\|>system\n\K(?:(?!<\||\{\{|\{%|['"]\s*[+~}])[\s\S])+(?=<\|im_end\|>))");
  const std::string text = replaced(replaced(jinja, "\r\n", "\n"), "\\n", "\n");
  for (const auto& [part, matched] : turn.parts(text)) {
    if (matched) return replaced(std::string(part), "\\'", "'");
  }
  return {};
}

}  // namespace

std::string chat_prompt(const std::filesystem::path& folder, const Tokeniser& tokeniser, const std::string& user,
                        std::optional<std::string> system) {
  const std::string jinja = chat_template(folder, tokeniser.config);
  require(jinja.empty() ? tokeniser.added.contains(kTurnStart) : jinja.find(kTurnStart) != std::string::npos,
          "--chat is for models that use ChatML, and this one does not. Write its format in --prompt");
  if (!system) system = written_system_message(jinja);
  const auto turn = [](const char* role, const std::string& text) {
    return kTurnStart + role + '\n' + text + kTurnEnd + '\n';
  };
  return (system ? turn("system", *system) : "") + turn("user", user) + kTurnStart + "assistant\n";
}

}  // namespace heed::examples

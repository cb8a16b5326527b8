#include "verbs_shim/driver/dialect.h"

namespace fauxnic::driver {

std::unique_ptr<Dialect> Dialect::For(Context& context) {
  switch (context.device_.nic.profile().identity.interface) {
    case Interface::kEfa: return MakeEfaDialect(context);
    case Interface::kUrma: return MakeUrmaDialect(context);
    case Interface::kVerbs: break;
  }
  return nullptr;
}

}  // namespace fauxnic::driver
